/* Tables of named values. One table describes a struct; defaults, parsing from text and JSON, error
 * messages, help and dumping all read it. */
#ifndef SERVER_SUPPORT_FIELDS_H
#define SERVER_SUPPORT_FIELDS_H

#include "core/base/error.h"

#include <jansson.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>

#define FIELD_UNSET (-1)

/* Each type, the member that holds it, and its value when it has no default. */
typedef enum {
    FIELD_BOOL,   /* bool; false */
    FIELD_INT,    /* int; FIELD_UNSET */
    FIELD_SIZE,   /* int64_t, also written as 512K, 64MB or 2GiB, in powers of 1024; FIELD_UNSET */
    FIELD_NUMBER, /* double; NAN */
    FIELD_CHOICE, /* int or enum, the index among `choices`; FIELD_UNSET */
    FIELD_TEXT,   /* char *, owned; NULL */
    FIELD_LIST,   /* json_t *, an owned array of strings, written with commas as text; NULL */
    FIELD_JSON,   /* json_t *, any owned value, which the table's user checks; NULL */
} field_type;

typedef struct {
    const char *name; /* with underscores */
    field_type type;
    size_t offset;
    const char *initial;        /* the default as a user would type it, or NULL */
    double low, high;           /* the range of a number, ends included */
    const char *const *choices; /* NULL-terminated */
    const char *unset_word;     /* a word that leaves a number unset, such as "auto" */
    const char *help;
} field;

typedef struct {
    const char *noun; /* what messages call a field: "setting", "parameter" */
    const field *fields;
    size_t count;
} field_table;

/* Whether a FIELD_NUMBER was given its `unset_word`, and not just left out. The sign of its NAN tells. */
static inline bool field_is_unset_by_word(double number) {
    return isnan(number) && signbit(number);
}

/* Gives every field its default. Call fields_free afterwards, also on failure. */
bool fields_initialise(const field_table *table, void *record, mrf_error *error);
void fields_free(const field_table *table, void *record);

/* Finds a field by name, in which a dash stands for an underscore. The error lists the known names. */
const field *fields_find(const field_table *table, const char *name, mrf_error *error);

/* These fail with MRF_INVALID, naming the field and what it allows. A JSON string is read as text, and
 * null restores the default. */
bool fields_set_text(const field_table *table, void *record, const char *name, const char *text,
                     mrf_error *error);
bool fields_set_json(const field_table *table, void *record, const char *name, const json_t *value,
                     mrf_error *error);
bool fields_set_object(const field_table *table, void *record, const json_t *object, mrf_error *error);

/* The fields that have a value, as an object that fields_set_object reads back. NULL without memory. */
json_t *fields_to_json(const field_table *table, const void *record);

/* Lists the fields as command-line flags. */
void fields_print_help(const field_table *table, FILE *stream);

#endif
