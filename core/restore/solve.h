#include "core/kinds/kind.h"
