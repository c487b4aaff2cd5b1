#include "event/parser.h"

#include <limits.h>
#include <sys/param.h>

#include "base/text.h"

// So that the number is exact as a double.
#define MAX_DIGITS 15

// Each of these returns where it stopped, or NULL to leave the line to cJSON.

static char *skip_blanks(char *at)
{
    while (*at == ' ' || *at == '\r')
        at++;
    return at;
}

static char *read_string(char *at, char **text)
{
    if (*at++ != '"')
        return NULL;
    *text = at;
    at += strcspn(at, "\"\\");
    char *end = at;
    while (*at == '\\') {
        if (at[1] != '"' && at[1] != '\\')
            return NULL;
        size_t length = 1 + strcspn(at + 2, "\"\\");
        memmove(end, at + 1, length);
        end += length;
        at += 1 + length;
    }
    if (*at != '"')
        return NULL;
    *end = '\0';
    return at + 1;
}

static char *read_scalar(char *at, cJSON *node)
{
    if (*at == '"') {
        node->type = cJSON_String;
        return read_string(at, &node->valuestring);
    }
    if (*at == 't' || *at == 'f') {
        const char *word = *at == 't' ? "true" : "false";
        node->type = *at == 't' ? cJSON_True : cJSON_False;
        node->valueint = *at == 't';
        return text_starts_with(at, word) ? at + strlen(word) : NULL;
    }
    long long number = 0;
    const char *start = at;
    while (*at >= '0' && *at <= '9' && at - start < MAX_DIGITS)
        number = number * 10 + (*at++ - '0');
    node->type = cJSON_Number;
    node->valuedouble = (double)number;
    node->valueint = (int)MIN(number, INT_MAX);
    return at == start ? NULL : at;
}

// Linked as cJSON links them: the first child's `prev` is the last.
static cJSON *add_child(struct parser *parser, cJSON *parent)
{
    if (parser->node_count == PARSER_NODES)
        return NULL;
    cJSON *node = &parser->nodes[parser->node_count++];
    *node = (cJSON){.prev = parent->child ? parent->child->prev : NULL};
    *(node->prev ? &node->prev->next : &parent->child) = node;
    parent->child->prev = node;
    return node;
}

static char *read_array(struct parser *parser, char *at, cJSON *array)
{
    array->type = cJSON_Array;
    do {
        cJSON *item = add_child(parser, array);
        if (!item || !(at = read_scalar(skip_blanks(at + 1), item)))
            return NULL;
    } while (*at == ',');
    return *at == ']' ? at + 1 : NULL;
}

static char *read_object(struct parser *parser, char *at, cJSON *object)
{
    *object = (cJSON){.type = cJSON_Object};
    if (*at != '{')
        return NULL;
    do {
        cJSON *member = add_child(parser, object);
        if (!member || !(at = read_string(skip_blanks(at + 1), &member->string)) || *at != ':')
            return NULL;
        at = skip_blanks(at + 1);
        if (!(at = *at == '[' ? read_array(parser, at, member) : read_scalar(at, member)))
            return NULL;
    } while (*at == ',');
    return *at == '}' ? skip_blanks(at + 1) : NULL;
}

static char *take_copy(struct parser *parser, const char *line, size_t length)
{
    buffer_truncate(&parser->text, 0);
    buffer_add(&parser->text, line, length);
    return parser->text.bytes;
}

const cJSON *parser_read(struct parser *parser, const char *line, size_t length)
{
    json_free(&parser->general);
    parser->node_count = 1;
    char *text = take_copy(parser, line, length);
    if (read_object(parser, text, parser->nodes) == text + length)
        return parser->nodes;
    if (!memchr(line, '\0', length))
        parser->general = cJSON_ParseWithOpts(take_copy(parser, line, length), NULL, true);
    return parser->general;
}

void parser_free(struct parser *parser)
{
    json_free(&parser->general);
    buffer_free(&parser->text);
}
