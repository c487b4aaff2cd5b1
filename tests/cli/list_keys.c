// Prints the keys that a user's policy can have, for the test that holds the schema to them.
#include "base/json.h"
#include "policy/keys.h"

static const char *const shape_names[] = {
    [KEY_SECTION] = "section", [KEY_STRING] = "string",
    [KEY_LIST] = "list",       [KEY_MAP] = "map",
    [KEY_BOOLEAN] = "boolean", [KEY_CHOICE] = "choice",
    [KEY_MINUTES] = "number",  [KEY_NOTE] = "string",
    [KEY_TRIPWIRES] = "list",  [KEY_RETRIES] = "record",
    [KEY_TOOLS] = "record",    [KEY_FAULTS] = "list",
    [KEY_LIMIT] = "number",    [KEY_EXTENDS] = "string or array",
};

int main(void)
{
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++) {
        if (key->profiles_only)
            continue;
        AUTO_JSON cJSON *line = json_object();
        json_set_string(line, "section", key->section);
        json_set_string(line, "name", key->name);
        json_set_string(line, "shape",
                        key->shape < ARRAY_LENGTH(shape_names) ? shape_names[key->shape] : NULL);
        if (key->shape == KEY_CHOICE)
            json_set_strings(line, "choices", (char *const *)key->choices, ARRAY_LENGTH(key->choices));
        json_print(line);
    }
    return 0;
}
