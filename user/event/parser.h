// Parses one record after another. cJSON allocates twice for every member, which was most of the
// time that a report took, so a flat record is laid out in place. Anything else goes to cJSON.
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#define PARSER_NODES 128

struct parser {
    struct buffer text;
    cJSON nodes[PARSER_NODES];
    size_t node_count;
    cJSON *general; // The last result, if cJSON made it.
};

#define AUTO_PARSER CLEANUP(parser_free)

// What cJSON would make of the whole line, or NULL if it is not JSON. Valid until the next call.
const cJSON *parser_read(struct parser *parser, const char *line, size_t length);
void parser_free(struct parser *parser);
