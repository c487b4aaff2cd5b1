#include "log/redact.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "base/tokens.h"

// A value ends at anything that means something to a shell, so that no command can hide in one.
#define VALUE_ENDS " \t\r\n'\"`$;&|<>()\\"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define LONGEST_NAME 64
#define SHORTEST_SECRET 4
#define SHORTEST_BARE_TOKEN 16

// A secret within some text; its length is 0 if there is none.
struct span {
    size_t start, length;
};

static struct span value_at(const char *text, size_t start)
{
    size_t length = strcspn(text + start, VALUE_ENDS);
    return (struct span){start, length >= SHORTEST_SECRET ? length : 0};
}

static bool is_one_of(const char *name, size_t length, const char *const *names)
{
    for (; *names; names++)
        if (strlen(*names) == length && strncasecmp(name, *names, length) == 0)
            return true;
    return false;
}

static bool is_scheme(const char *name, size_t length)
{
    return is_one_of(name, length, (const char *[]){"Bearer", "Basic", "Token", NULL});
}

// NAME=value, NAME: value, "NAME": "value", --NAME value and Bearer value.
static struct span after_name(const char *text)
{
    size_t name = strspn(text, NAME_LETTERS), start = name + (text[name] == '"' || text[name] == '\'');
    bool is_assigned = text[start] == '=' || text[start] == ':';
    if (!name || name > LONGEST_NAME)
        return (struct span){0};
    if (text[name] == ' ' && is_one_of(text, name, (const char *[]){"Bearer", NULL}))
        return value_at(text, name + 1);
    if ((!is_assigned && !(text[name] == ' ' && text_starts_with(text, "--") && text[name + 1] != '-')) ||
        !(token_is_named_by(text, name) ||
          is_one_of(text, name,
                    (const char *[]){"sig", "signature", "X-Amz-Signature", "X-Goog-Signature", NULL})))
        return (struct span){0};
    start += text[start] == '=' ? 1 : 1 + strspn(text + start + 1, " ");
    start += text[start] == '"' || text[start] == '\'';
    size_t scheme = strspn(text + start, NAME_LETTERS);
    return value_at(
        text, start + (text[start + scheme] == ' ' && is_scheme(text + start, scheme) ? scheme + 1 : 0));
}

// ://user:password@, ://token@, and the address of a Slack webhook, which is its own credential.
static struct span in_url(const char *text)
{
    static const char slack[] = "://hooks.slack.com/services/";
    if (text_starts_with(text, slack))
        return value_at(text, strlen(slack));
    if (!text_starts_with(text, "://"))
        return (struct span){0};
    const char *user = text + strlen("://"), *end = memrchr(user, '@', strcspn(user, "/?#" VALUE_ENDS));
    const char *colon = end ? memchr(user, ':', (size_t)(end - user)) : NULL;
    if (!end || (!colon && end - user < SHORTEST_BARE_TOKEN))
        return (struct span){0};
    const char *start =
        colon && colon - user < 2 * SHORTEST_BARE_TOKEN && !token_length(user) ? colon + 1 : user;
    return (struct span){(size_t)(start - text), (size_t)(end - start)};
}

static struct span in_private_key(const char *text)
{
    const char *label = text_starts_with(text, "-----BEGIN") ? strstr(text, "PRIVATE KEY-----") : NULL;
    if (!label)
        return (struct span){0};
    const char *body = label + strlen("PRIVATE KEY-----");
    return (struct span){
        (size_t)(body - text),
        strspn(body, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/=\r\n")};
}

static struct span secret_at(const char *text, bool starts_name)
{
    struct span span = *text == ':' ? in_url(text) : *text == '-' ? in_private_key(text) : (struct span){0};
    if (span.length || !starts_name)
        return span;
    span.length = token_length(text);
    return span.length ? span : after_name(text);
}

// The whole word, after an option that takes a credential.
static struct span after_option(const char *word, const char *option)
{
    const char *colon = strchr(word, ':');
    if ((text_equal(option, "-u") || text_equal(option, "--user")) && colon &&
        colon[strspn(colon + 1, "0123456789") + 1])
        return value_at(word, (size_t)(colon + 1 - word));
    bool is_option = *option == '-' && !option[strspn(option, NAME_LETTERS)];
    return is_option && *word != '-' && strlen(word) >= SHORTEST_SECRET &&
                   token_is_named_by(option, strlen(option))
               ? (struct span){0, strlen(word)}
               : (struct span){0};
}

char *redact_word(const char *word, const char *previous)
{
    struct buffer kept = {0};
    size_t copied = 0;
    for (size_t at = 0; word[at];) {
        struct span span = at ? (struct span){0} : after_option(word, previous);
        if (!span.length)
            span = secret_at(word + at, !at || (!isalnum((unsigned char)word[at - 1]) &&
                                                word[at - 1] != '_' && word[at - 1] != '-'));
        if (!span.length) {
            at++;
            continue;
        }
        buffer_add(&kept, word + copied, at + span.start - copied);
        buffer_add_string(&kept, REDACTED);
        copied = at += span.start + span.length;
    }
    if (copied)
        buffer_add_string(&kept, word + copied);
    return kept.bytes;
}

bool redact_words(cJSON *words)
{
    bool has_changed = false;
    const char *previous = "";
    cJSON *word;
    cJSON_ArrayForEach(word, words) {
        AUTO_FREE char *redacted = cJSON_IsString(word) ? redact_word(word->valuestring, previous) : NULL;
        if (redacted)
            must(cJSON_SetValuestring(word, redacted));
        has_changed |= redacted != NULL;
        previous = cJSON_IsString(word) ? word->valuestring : "";
    }
    return has_changed;
}

void redact_record(cJSON *record)
{
    bool has_changed = redact_words(json_member(record, "argv"));
    has_changed |= redact_words(json_member(record, "command"));
    cJSON *command,
        *minters = json_member(json_member(json_member(record, "policy"), "identity"), "tokenCommands");
    cJSON_ArrayForEach(command, minters)
        has_changed |= redact_words(command);
    if (has_changed)
        json_set_bool(record, "redacted", true);
}
