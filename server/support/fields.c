#include "server/support/fields.h"

#include "server/support/json.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void *member(const field *entry, const void *record) {
    return (char *)record + entry->offset;
}

static void append(char *text, size_t size, const char *separator, const char *word) {
    const size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s", separator, word);
}

/* What a field allows, in words: "a number from 0 to 4". */
static void field_describe(const field *entry, char *text, size_t size) {
    static const char *const words[] = {
        [FIELD_BOOL] = "true or false",     [FIELD_INT] = "a whole number", [FIELD_SIZE] = "a whole number",
        [FIELD_NUMBER] = "a number",        [FIELD_CHOICE] = "one of",      [FIELD_TEXT] = "text",
        [FIELD_LIST] = "a list of strings", [FIELD_JSON] = "JSON"};
    if (entry->type == FIELD_INT || entry->type == FIELD_SIZE || entry->type == FIELD_NUMBER)
        snprintf(text, size, "%s from %.15g to %.15g", words[entry->type], entry->low, entry->high);
    else
        snprintf(text, size, "%s", words[entry->type]);
    for (size_t i = 0; entry->choices && entry->choices[i]; i++)
        append(text, size, i ? ", " : " ", entry->choices[i]);
    if (entry->unset_word)
        append(text, size, ", or ", entry->unset_word);
}

static bool refuse(const field_table *table, const field *entry, const char *given, mrf_error *error) {
    char allowed[256];
    field_describe(entry, allowed, sizeof allowed);
    if (entry->type == FIELD_TEXT || entry->type == FIELD_JSON) /* either may hold a secret */
        return mrf_fail(error, MRF_INVALID, "the %s '%s' must be %s", table->noun, entry->name, allowed);
    return mrf_fail(error, MRF_INVALID, "the %s '%s' must be %s, not '%.60s'", table->noun, entry->name,
                    allowed, given);
}

/* Releases what the member owns, and leaves it without a value. */
static void unset(const field *entry, void *record, bool release) {
    void *value = member(entry, record);
    switch (entry->type) {
    case FIELD_BOOL:
        *(bool *)value = false;
        break;
    case FIELD_INT:
    case FIELD_CHOICE:
        *(int *)value = FIELD_UNSET;
        break;
    case FIELD_SIZE:
        *(int64_t *)value = FIELD_UNSET;
        break;
    case FIELD_NUMBER:
        *(double *)value = NAN;
        break;
    case FIELD_TEXT:
        if (release)
            free(*(char **)value);
        *(char **)value = NULL;
        break;
    case FIELD_LIST:
    case FIELD_JSON:
        if (release)
            json_decref(*(json_t **)value);
        *(json_t **)value = NULL;
        break;
    }
}

static bool store_number(const field *entry, void *record, double number) {
    if (!(number >= entry->low && number <= entry->high))
        return false;
    if (entry->type == FIELD_NUMBER)
        *(double *)member(entry, record) = number;
    else if (entry->type == FIELD_INT && number == floor(number))
        *(int *)member(entry, record) = (int)number;
    else if (entry->type == FIELD_SIZE && number == floor(number))
        *(int64_t *)member(entry, record) = (int64_t)number;
    else
        return false;
    return true;
}

static bool parse_number(const field *entry, void *record, const char *text) {
    char *rest = NULL;
    double number = strtod(text, &rest);
    if (rest == text)
        return false;
    rest += strspn(rest, " ");
    static const char units[] = "KMGT";
    for (int power = 0; entry->type == FIELD_SIZE && units[power]; power++) {
        if (strncasecmp(rest, &units[power], 1) == 0) {
            number = floor(ldexp(number, 10 * (power + 1)));
            rest += strcasecmp(rest + 1, "iB") == 0 ? 3 : strcasecmp(rest + 1, "B") == 0 ? 2 : 1;
            break;
        }
    }
    return *rest == '\0' && store_number(entry, record, number);
}

static int index_among(const char *const *words, const char *text) {
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return FIELD_UNSET;
}

static json_t *split_at_commas(const char *text) {
    json_t *list = json_array();
    while (list && *(text += strspn(text, ", "))) {
        size_t length = strcspn(text, ",");
        while (text[length - 1] == ' ')
            length--;
        if (json_array_append_new(list, json_stringn(text, length))) {
            json_decref(list);
            return NULL;
        }
        text += length;
    }
    return list;
}

static bool parse(const field_table *table, const field *entry, void *record, const char *text,
                  mrf_error *error) {
    static const char *const truths[] = {"false", "true", "0", "1", "no", "yes", "off", "on", NULL};
    unset(entry, record, true);
    if (!text)
        return true;
    void *value = member(entry, record);
    if (entry->unset_word && strcasecmp(text, entry->unset_word) == 0) {
        if (entry->type == FIELD_NUMBER)
            *(double *)value = -NAN;
        return true;
    }
    bool understood = false;
    switch (entry->type) {
    case FIELD_BOOL:
        understood = index_among(truths, text) >= 0;
        *(bool *)value = index_among(truths, text) % 2 == 1;
        break;
    case FIELD_CHOICE:
        understood = (*(int *)value = index_among(entry->choices, text)) >= 0;
        break;
    case FIELD_TEXT:
        return (*(char **)value = strdup(text)) || mrf_out_of_memory(error);
    case FIELD_LIST:
        understood = (*(json_t **)value = split_at_commas(text)) != NULL;
        break;
    case FIELD_JSON:
        understood = (*(json_t **)value = json_from_text(text, JSON_DECODE_ANY)) != NULL;
        break;
    default:
        understood = parse_number(entry, record, text);
    }
    return understood || refuse(table, entry, text, error);
}

bool fields_initialise(const field_table *table, void *record, mrf_error *error) {
    for (size_t i = 0; i < table->count; i++)
        unset(&table->fields[i], record, false);
    for (size_t i = 0; i < table->count; i++)
        if (!parse(table, &table->fields[i], record, table->fields[i].initial, error))
            return false;
    return true;
}

void fields_free(const field_table *table, void *record) {
    for (size_t i = 0; i < table->count; i++)
        unset(&table->fields[i], record, true);
}

static bool is_named(const field *entry, const char *name) {
    size_t i = 0;
    while (name[i] && (name[i] == '-' ? '_' : name[i]) == entry->name[i])
        i++;
    return !name[i] && !entry->name[i];
}

const field *fields_find(const field_table *table, const char *name, mrf_error *error) {
    for (size_t i = 0; i < table->count; i++)
        if (is_named(&table->fields[i], name))
            return &table->fields[i];
    char known[400] = "";
    for (size_t i = 0; i < table->count; i++) {
        if (strlen(known) + strlen(table->fields[i].name) + sizeof ",  and more" > sizeof known) {
            append(known, sizeof known, " ", "and more");
            break;
        }
        append(known, sizeof known, i ? ", " : "", table->fields[i].name);
    }
    mrf_error_set(error, MRF_INVALID, "there is no %s '%.50s'; there are: %s", table->noun, name, known);
    return NULL;
}

bool fields_set_text(const field_table *table, void *record, const char *name, const char *text,
                     mrf_error *error) {
    const field *entry = fields_find(table, name, error);
    return entry && parse(table, entry, record, text ? text : "", error);
}

static bool is_list_of_strings(const json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

bool fields_set_json(const field_table *table, void *record, const char *name, const json_t *value,
                     mrf_error *error) {
    const field *entry = fields_find(table, name, error);
    if (!entry)
        return false;
    if (json_is_null(value))
        return parse(table, entry, record, entry->initial, error);
    if (entry->type == FIELD_JSON || (entry->type == FIELD_LIST && is_list_of_strings(value))) {
        unset(entry, record, true);
        *(json_t **)member(entry, record) = json_incref((json_t *)value);
        return true;
    }
    if (json_is_string(value))
        return parse(table, entry, record, json_string_value(value), error);
    if (json_is_boolean(value) && entry->type == FIELD_BOOL)
        return parse(table, entry, record, json_is_true(value) ? "true" : "false", error);
    if (json_is_number(value) && store_number(entry, record, json_number_value(value)))
        return true;
    char given[64] = "";
    json_dumpb(value, given, sizeof given - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    /* A choice may be spelled like a number, as a depth of 16 is. */
    if (json_is_integer(value) && entry->type == FIELD_CHOICE)
        return parse(table, entry, record, given, error);
    return refuse(table, entry, given, error);
}

bool fields_set_object(const field_table *table, void *record, const json_t *object, mrf_error *error) {
    if (!json_is_object(object))
        return mrf_fail(error, MRF_INVALID, "a JSON object is needed, with one key for each %s", table->noun);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, name, value) {
        if (!fields_set_json(table, record, name, value, error))
            return false;
    }
    return true;
}

/* JSON's null stands for a field without a value. */
static json_t *value_of(const field *entry, const void *record) {
    const void *value = member(entry, record);
    switch (entry->type) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)value);
    case FIELD_INT:
        return *(const int *)value == FIELD_UNSET ? json_null() : json_integer(*(const int *)value);
    case FIELD_SIZE:
        return *(const int64_t *)value == FIELD_UNSET ? json_null() : json_integer(*(const int64_t *)value);
    case FIELD_NUMBER:
        if (field_is_unset_by_word(*(const double *)value))
            return json_string(entry->unset_word);
        return isnan(*(const double *)value) ? json_null() : json_real(*(const double *)value);
    case FIELD_CHOICE:
        return *(const int *)value < 0 ? json_null() : json_string(entry->choices[*(const int *)value]);
    case FIELD_TEXT:
        return *(char *const *)value ? json_string(*(char *const *)value) : json_null();
    default:
        return *(json_t *const *)value ? json_incref(*(json_t *const *)value) : json_null();
    }
}

json_t *fields_to_json(const field_table *table, const void *record) {
    json_t *object = json_object();
    for (size_t i = 0; object && i < table->count; i++) {
        json_t *value = value_of(&table->fields[i], record);
        if (!json_is_null(value) && json_object_set_new(object, table->fields[i].name, value)) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

void fields_print_help(const field_table *table, FILE *stream) {
    for (const field *entry = table->fields; entry < table->fields + table->count; entry++) {
        char allowed[256];
        field_describe(entry, allowed, sizeof allowed);
        fputs("  --", stream);
        for (const char *letter = entry->name; *letter; letter++)
            fputc(*letter == '_' ? '-' : *letter, stream);
        fprintf(stream, "  (%s%s%s)\n      %s\n", allowed, entry->initial ? "; default " : "",
                entry->initial ? entry->initial : "", entry->help);
    }
}
