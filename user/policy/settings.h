// A tool's settings file without its credentials. `tool` is an entry of a profile's toolSettings.
//
// The copy is built from what a format's scanner has understood, so comments, which often hold old tokens,
// never reach it. The scanners are picket's own because every start would pay for loading a parser library.
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#define MAX_SETTINGS_BYTES (256 << 10)
#define MAX_SETTINGS_DEPTH 32

struct setting {
    char *key;   // The names that lead to it, joined by dots. The items of a list share one.
    char *value; // Without its quotes.
};

struct settings_copy {
    const cJSON *tool;
    struct buffer text;
    VECTOR(struct setting) kept;
    bool has_credential; // The original does, or could not be scanned.
};

#define AUTO_SETTINGS_COPY CLEANUP(settings_copy_free)

bool settings_format_exists(const char *name);
// Fails, with nothing in the copy, if the text is not in the tool's format.
int settings_copy(const cJSON *tool, const struct buffer *original, struct settings_copy *copy);
void settings_copy_free(struct settings_copy *copy);
// Whether the last of the patterns that matches, in any case, is no "!" exception.
bool settings_key_is_in(const char *key, const cJSON *patterns);

// settings_secrets.c
// For text in any format.
bool settings_text_holds_credential(const char *text);
// Whether a key is left out, with all that lies beneath it.
bool settings_omit(struct settings_copy *copy, const char *key);
// Whether one value goes into the copy. `name` is the key's last part. A credential within the value, which
// is as the file spells it, is cut out.
bool settings_keep(struct settings_copy *copy, const char *key, const char *name, char *value);

// The formats. Each gets a text whose lines end in LF, and fills in the copy.
int settings_scan_npmrc(struct settings_copy *copy, const char *text);
int settings_scan_yarnrc(struct settings_copy *copy, const char *text);
int settings_scan_ini(struct settings_copy *copy, const char *text);
int settings_scan_properties(struct settings_copy *copy, const char *text);
int settings_scan_toml(struct settings_copy *copy, const char *text);
int settings_scan_yaml(struct settings_copy *copy, const char *text);
int settings_scan_xml(struct settings_copy *copy, const char *text);
int settings_scan_json(struct settings_copy *copy, const char *text);
int settings_scan_git(struct settings_copy *copy, const char *text);
// Appends one setting in git's format. `previous` is the key before it, or "".
void settings_add_git(struct buffer *text, const char *key, const char *value, const char *previous);

// For the formats. Both return a string to free.
char *settings_unquote(const char *text);
// `parent` is "" at the top.
char *settings_join(const char *parent, const char *name);
// Fails, naming the line of `text` that `at` is in.
int settings_reject(const char *text, const char *at);

// settings_flow.c: the scalars, [lists] and {tables} that TOML and YAML write alike.
struct flow {
    struct settings_copy *copy;
    const char *text, *at;
    char assignment; // '=' for TOML, ':' for YAML.
    unsigned depth;
};

// Passes over blanks, line breaks and comments.
void flow_skip(struct flow *flow);
// The end of the quoted string that starts at `at`, or NULL.
const char *flow_string_end(const struct flow *flow, const char *at);
// Each adds to the copy, and returns whether that is to stay there, or an error. The key is NULL beneath one
// that is left out.
int flow_value(struct flow *flow, const char *key, const char *name);
int flow_member(struct flow *flow, const char *parent);
