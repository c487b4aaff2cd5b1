#include "event/redact.h"

#include <ctype.h>
#include <strings.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/tokens.h"
#include "event/secret_arguments.h"

// A value ends at anything that means something to a shell, so that no command can hide in one.
#define VALUE_ENDS " \t\r\n'\"`$;&|<>()\\"
#define LONGEST_NAME 64
#define SHORTEST_SECRET 4
#define SHORTEST_BARE_TOKEN 16
// Scripts within scripts, as in ssh host "sudo sh -c '…'".
#define DEEPEST_SCRIPT 6

// A secret within some text; its length is 0 if there is none.
struct span {
    size_t start, length;
};

static struct span value_at(const char *text, size_t start)
{
    size_t length = strcspn(text + start, VALUE_ENDS);
    return (struct span){start, length >= SHORTEST_SECRET ? length : 0};
}

static struct span json_string_at(const char *text, size_t start)
{
    size_t end = start;
    while (text[end] && text[end] != '"')
        end += text[end] == '\\' && text[end + 1] ? 2 : 1;
    return (struct span){start, end - start};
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
    return is_one_of(name, length, STRINGS("Bearer", "Basic", "Token"));
}

// --password-file and --no-password are about a credential, and are not followed by one.
static bool names_credential(const char *name, size_t length)
{
    if (!token_is_named_by(name, length))
        return false;
    const char *dash = *name == '-' ? memrchr(name, '-', length) : NULL;
    return !dash || !(text_starts_with(name, "--no-") || text_starts_with(name, "--ask-") ||
                      is_one_of(dash, (size_t)(name + length - dash), STRINGS("-file", "-stdin", "-fd")));
}

// NAME=value, NAME: value, "NAME": "value", --NAME value and Bearer value.
static struct span after_name(const char *text, bool is_json)
{
    size_t name = token_name_length(text, 0), start = name + (text[name] == '"' || text[name] == '\'');
    bool is_assigned = text[start] == '=' || text[start] == ':';
    if (!name || name > LONGEST_NAME)
        return (struct span){0};
    if (text[name] == ' ' && is_one_of(text, name, STRINGS("Bearer")))
        return value_at(text, name + 1);
    if ((!is_assigned && !(text[name] == ' ' && text_starts_with(text, "--") && text[name + 1] != '-')) ||
        !(names_credential(text, name) || text_starts_with(text, "Pwd=") ||
          is_one_of(text, name, STRINGS("sig", "signature", "X-Amz-Signature", "X-Goog-Signature"))))
        return (struct span){0};
    start += text[start] == '=' ? 1 : 1 + strspn(text + start + 1, " ");
    if (is_json && text[name] == '"' && text[start] == '"')
        return json_string_at(text, start + 1);
    start += text[start] == '"' || text[start] == '\'';
    size_t scheme = token_name_length(text + start, 0);
    return value_at(
        text, start + (text[start + scheme] == ' ' && is_scheme(text + start, scheme) ? scheme + 1 : 0));
}

// ://user:password@, ://token@, and the address of a Slack webhook, which is its own credential.
static struct span in_url(const char *text, bool is_script)
{
    static const char slack[] = "://hooks.slack.com/services/";
    if (text_starts_with(text, slack))
        return value_at(text, strlen(slack));
    if (!text_starts_with(text, "://"))
        return (struct span){0};
    const char *user = text + strlen("://"),
               *end = memrchr(user, '@', strcspn(user, is_script ? "/?#" VALUE_ENDS : "/?# \t\r\n\""));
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

// The word after `sh -c`, or the only one, as in a tool call.
static bool is_script(const shell_words *words, const struct shell_word *word)
{
    if (word->starts_command)
        return words->count == 1;
    const struct buffer *previous = &word[-1].text;
    return *previous->bytes == '-' && previous->bytes[1] != '-' &&
           previous->bytes[previous->length - 1] == 'c';
}

static bool has_space(const char *text)
{
    return strpbrk(text, " \t\n");
}

// `--key 2` is no secret, but a password may be as short.
static bool is_credential(const char *name, size_t length, const char *value)
{
    if (!names_credential(name, length))
        return false;
    const char *password = strcasestr(name, "password");
    return strlen(value) >= SHORTEST_SECRET || (password && password + strlen("password") == name + length);
}

// Where the value starts, if the word is all one: --NAME=value or VARIABLE=value.
static size_t after_assignment(const struct shell_word *word, const char *previous, bool may_be_script)
{
    const char *text = word->text.bytes;
    size_t name = token_name_length(text, '.');
    if (text[name] != '=' || name > LONGEST_NAME)
        return NOWHERE;
    bool is_variable =
        strcspn(text, "abcdefghijklmnopqrstuvwxyz") >= name && !may_be_script &&
        (!has_space(text) || is_one_of(previous, strlen(previous), STRINGS("env", "-e", "--env")));
    bool is_all_value = *text == '-' || word->first_quote == name + 1 || is_variable;
    return is_all_value && is_credential(text, name, text + name + 1) ? name + 1 : NOWHERE;
}

// Where the secret starts in the word after an option that takes a credential.
static size_t after_option(const char *word, const char *option)
{
    const char *colon = strchr(word, ':');
    if ((text_equal(option, "-u") || text_equal(option, "--user")) && colon &&
        colon[strspn(colon + 1, "0123456789") + 1])
        return (size_t)(colon + 1 - word);
    if (*option != '-' || option[token_name_length(option, 0)] || *word == '-')
        return NOWHERE;
    return is_credential(option, strlen(option), word) ? 0 : NOWHERE;
}

static bool is_variable_alone(const struct shell_word *word, size_t start)
{
    if (word->last_variable != start)
        return false;
    const char *name = word->text.bytes + start + 1;
    name += *name == '{';
    name += token_name_length(name, 0);
    return !name[*name == '}'];
}

// `hidden` has a flag for each byte of the outermost text. A command that makes a value stays in sight.
static void hide(const struct shell_word *word, size_t start, size_t end, bool *hidden)
{
    end = MIN(end, word->first_substitution);
    if (start >= end || is_variable_alone(word, start))
        return;
    for (size_t place = word->places.items[start]; place <= word->places.items[end - 1]; place++)
        hidden[place] = true;
}

// Secrets that are known by their own form, or by the name right before them.
static void hide_within(const struct shell_word *word, bool may_be_script, bool *hidden)
{
    const char *text = word->text.bytes;
    may_be_script |= has_space(text);
    bool is_json = *text == '{' && text[1 + strspn(text + 1, " \n")] == '"';
    for (size_t at = 0; text[at];) {
        struct span span = text[at] == ':'   ? in_url(text + at, may_be_script)
                           : text[at] == '-' ? in_private_key(text + at)
                                             : (struct span){0};
        bool starts_name =
            !at || !(isalnum((unsigned char)text[at - 1]) || text[at - 1] == '_' || text[at - 1] == '-');
        if (!span.length && starts_name)
            span = (struct span){0, token_length(text + at)};
        if (!span.length && starts_name)
            span = after_name(text + at, is_json);
        if (span.length)
            hide(word, at + span.start, at + span.start + span.length, hidden);
        // No secret starts within a run of letters and digits.
        size_t run = 0;
        while (isalnum((unsigned char)text[at + run]))
            run++;
        at += span.length ? span.start + span.length : MAX(run, 1);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_SCRIPT bounds it.
static void hide_among(const shell_words *words, unsigned depth, bool *hidden)
{
    AUTO_FREE size_t *starts = allocate((words->count + 1) * sizeof *starts);
    size_t *start = starts;
    vector_each(word, words) {
        const char *previous = word->starts_command ? "" : word[-1].text.bytes;
        size_t assigned = after_assignment(word, previous, is_script(words, word));
        size_t following = after_option(word->text.bytes, previous);
        *start++ = MIN(assigned, following);
    }
    secret_arguments_find(words, starts);
    start = starts;
    vector_each(word, words) {
        hide(word, *start++, word->text.length, hidden);
        hide_within(word, is_script(words, word), hidden);
        if (depth < DEEPEST_SCRIPT && (has_space(word->text.bytes) || (!depth && is_script(words, word)))) {
            AUTO_SHELL_WORDS shell_words inner = {0};
            shell_words_split(&inner, word);
            hide_among(&inner, depth + 1, hidden);
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_SCRIPT bounds it.
static bool gives_client_secret(const shell_words *words, unsigned depth)
{
    AUTO_FREE size_t *starts = allocate((words->count + 1) * sizeof *starts);
    for (size_t index = 0; index < words->count; index++)
        starts[index] = NOWHERE;
    secret_arguments_find(words, starts);
    const size_t *next = starts;
    vector_each(word, words) {
        size_t start = *next++;
        if (start < MIN(word->text.length, word->first_substitution) && word->text.bytes[start] != '$')
            return true;
        if (depth == DEEPEST_SCRIPT || !has_space(word->text.bytes))
            continue;
        AUTO_SHELL_WORDS shell_words inner = {0};
        shell_words_split(&inner, word);
        if (gives_client_secret(&inner, depth + 1))
            return true;
    }
    return false;
}

bool redact_finds_client_secret(const char *script)
{
    AUTO_SHELL_WORDS shell_words whole = {0}, words = {0};
    shell_words_add(&whole, script, 0);
    shell_words_split(&words, whole.items);
    return gives_client_secret(&words, 0);
}

static char *without_hidden(const char *text, const bool *hidden)
{
    struct buffer kept = {0};
    for (size_t at = 0; text[at]; at++) {
        if (!hidden[at])
            buffer_add_byte(&kept, text[at]);
        else if (!at || !hidden[at - 1])
            buffer_add_string(&kept, REDACTED);
    }
    return buffer_take(&kept);
}

bool redact_line(strings *line)
{
    AUTO_SHELL_WORDS shell_words words = {0};
    size_t bytes = 0;
    vector_each(word, line) {
        shell_words_add(&words, *word, bytes);
        bytes += strlen(*word);
    }
    AUTO_FREE bool *all_hidden = allocate((bytes + 1) * sizeof *all_hidden);
    hide_among(&words, 0, all_hidden);
    bool has_changed = false;
    const bool *hidden = all_hidden;
    vector_each(word, line) {
        size_t length = strlen(*word);
        if (memchr(hidden, true, length)) {
            AUTO_FREE char *whole = *word;
            *word = without_hidden(whole, hidden);
            has_changed = true;
        }
        hidden += length;
    }
    return has_changed;
}

char *redact_text(const char *text)
{
    AUTO_STRINGS strings line = {0};
    strings_add(&line, text);
    return redact_line(&line) ? TAKE(line.items[0]) : NULL;
}

// Returns whether any is redacted now, which its sender may have seen to.
static bool redact_words(cJSON *words)
{
    AUTO_STRINGS strings line = {0};
    json_each(word, words)
        strings_add(&line, cJSON_IsString(word) ? word->valuestring : "");
    redact_line(&line);
    bool is_redacted = false;
    cJSON *word = json_first(words);
    for (size_t index = 0; word && index < line.count; index++, word = word->next)
        if (strstr(line.items[index], REDACTED)) {
            must(cJSON_SetValuestring(word, line.items[index]));
            is_redacted = true;
        }
    return is_redacted;
}

// An approved command line is as likely to hold a credential as the command was.
static bool redact_grant(cJSON *grant)
{
    bool is_command = text_equal(json_string(grant, "kind", ""), "approve");
    AUTO_FREE char *redacted = is_command ? redact_text(json_string(grant, "target", "")) : NULL;
    if (redacted)
        must(cJSON_SetValuestring(json_member(grant, "target"), redacted));
    return redacted;
}

void redact_record(cJSON *record)
{
    bool has_changed = redact_words(json_member(record, "argv"));
    has_changed |= redact_words(json_member(record, "command"));
    cJSON *minters = json_member(json_member(json_member(record, "policy"), "identity"), "tokenCommands");
    json_each(command, minters)
        has_changed |= redact_words(command);
    has_changed |= redact_grant(record);
    const cJSON *lists[] = {json_member(json_member(record, "context"), "grants"),
                            json_member(record, "grants"), json_member(record, "revoked")};
    for (size_t index = 0; index < ARRAY_LENGTH(lists); index++)
        json_each(grant, lists[index])
            has_changed |= redact_grant(grant);
    if (has_changed)
        json_set_bool(record, "redacted", true);
}
