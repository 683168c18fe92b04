#include <stdio.h>

int main(void) {
    fputs("mrfd: no command is given\n", stderr);
    return 2;
}
