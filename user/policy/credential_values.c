#include "policy/credential_values.h"

#include "base/text.h"
#include "base/tokens.h"
#include "event/redact.h"
#include "policy/credential_names.h"

#define BLANKS " \t\r\n"
// A longer one may be a token.
#define LONGEST_USER 15

static const char *const option_variables[] = {"_OPTS", "_OPTIONS", "_ARGS", "MAVEN_CONFIG", NULL};
// With these for a password, the user's name is the token.
static const char *const dummy_passwords[] = {"", "?", "x-*", "*token", "*api?key", NULL};

// What the log would hide.
static bool shows_secret(const char *text)
{
    AUTO_FREE char *redacted = redact_text(text);
    return redacted;
}

// An "@" can also belong to something after a port, or to a password that has a slash.
static bool is_ambiguous(const char *password, const char *host)
{
    size_t digits = strspn(password, "0123456789"), length = strcspn(host, BLANKS);
    const char *next = strstr(host, "://"), *sign = memchr(host, '@', length);
    return (digits && password[digits] && strchr(",;?#", password[digits])) ||
           (sign && sign[-1] != '/' && (!next || sign < next));
}

static bool may_be_token(const char *text, const char *authority, const char *user)
{
    return token_length(user) ||
           (address_takes_token(text, authority) && address_user_may_be_token(user, strlen(user)));
}

static bool strip_passwords(const char *text, char **rest)
{
    AUTO_BUFFER struct buffer kept = {0};
    *rest = NULL;
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        const char *sign = memrchr(at, '@', strcspn(at, "/" BLANKS));
        AUTO_FREE char *user = sign ? must(strndup(at, (size_t)(sign - at))) : NULL;
        char *password = user ? strchr(user, ':') : NULL;
        if (!password && !(user && may_be_token(text, at, user)))
            continue;
        if (password)
            *password++ = '\0';
        if (is_ambiguous(password ? password : "", sign + 1))
            return true;
        buffer_add(&kept, text, (size_t)(at - text));
        if (password && *user && strlen(user) <= LONGEST_USER && !may_be_token(text, at, user) &&
            !text_matches_any(password, dummy_passwords, 0))
            buffer_format(&kept, "%s@", user);
        text = at = sign + 1;
    }
    if (!kept.length)
        return false;
    buffer_add_string(&kept, text);
    *rest = buffer_take(&kept);
    return true;
}

static bool strip_urls(const char *value, char **rest)
{
    if (!strip_passwords(value, rest))
        return false;
    // A document that has one password is likely to have more.
    if (*rest && (strpbrk(*rest, "{\"") || shows_secret(*rest)))
        free(TAKE(*rest));
    return true;
}

// Returns false if nothing of it can remain.
static bool strip_urls_in_place(char **text)
{
    char *rest;
    if (!strip_urls(*text, &rest))
        return true;
    if (!rest)
        return false;
    free(*text);
    *text = rest;
    return true;
}

bool value_strip_git_key(char **key)
{
    return strip_urls_in_place(key);
}

bool value_strip_git_value(const char *key, char **value)
{
    const char *dot = strrchr(key, '.');
    return !setting_is_credential(dot ? dot + 1 : key, *value) && strip_urls_in_place(value) &&
           !shows_secret(*value);
}

// Splits at blanks outside quotes. `raw` keeps each word's quoting, and `plain` has none.
static void split_words(const char *text, strings *raw, strings *plain)
{
    while (*(text += strspn(text, BLANKS))) {
        const char *start = text;
        AUTO_BUFFER struct buffer word = {0};
        for (char quote = 0; *text && (quote || !strchr(BLANKS, *text)); text++) {
            if (*text == '\\' && quote != '\'' && text[1])
                buffer_add_byte(&word, *++text);
            else if (quote ? *text == quote : *text == '\'' || *text == '"')
                quote = (char)(quote ? 0 : *text);
            else
                buffer_add_byte(&word, *text);
        }
        strings_keep(raw, must(strndup(start, (size_t)(text - start))));
        strings_add(plain, buffer_text(&word));
    }
}

// Leaves out those that are NULL. Returns a string to free, or NULL if none is left.
static char *join_words(const strings *words)
{
    AUTO_BUFFER struct buffer text = {0};
    vector_each(word, words)
        if (*word)
            buffer_format(&text, "%s%s", text.length ? " " : "", *word);
    return text.length ? buffer_take(&text) : NULL;
}

static void add_quoted_for_git(struct buffer *word, const char *text)
{
    buffer_add_byte(word, '\'');
    for (; *text; text++)
        buffer_add(word, *text == '\'' ? "'\\''" : text, *text == '\'' ? strlen("'\\''") : 1);
    buffer_add_byte(word, '\'');
}

// A word is 'key'='value', or from an older git 'key=value'. Returns whether it changed.
static bool strip_git_parameter(char **raw, const char *plain)
{
    const char *joint = strstr(*raw, "'='");
    size_t length = joint && !memchr(*raw, '\\', (size_t)(joint - *raw))
                        ? (size_t)(joint - *raw) - (joint > *raw)
                        : strcspn(plain, "=");
    AUTO_FREE char *key = must(strndup(plain, length));
    const char *after = plain + strlen(key);
    AUTO_FREE char *value = copy_string(after + (*after != '\0'));
    size_t before = strlen(key) + strlen(value);
    bool stays = value_strip_git_key(&key) && value_strip_git_value(key, &value);
    if (stays && strlen(key) + strlen(value) == before)
        return false;
    free(TAKE(*raw));
    if (stays) {
        struct buffer word = {0};
        add_quoted_for_git(&word, key);
        buffer_add_byte(&word, '=');
        add_quoted_for_git(&word, value);
        *raw = buffer_take(&word);
    }
    return true;
}

static bool strip_git_parameters(strings *raw, const strings *plain)
{
    bool has_changed = false;
    for (size_t index = 0; index < raw->count; index++)
        has_changed |= strip_git_parameter(&raw->items[index], plain->items[index]);
    return has_changed;
}

static bool is_property(const char *word)
{
    return text_starts_with(word, "-D") || text_starts_with(word, "-P");
}

// Of -Dname=value, -Pname=value, --name=value or --name. Returns a string to free.
static char *option_name(const char *word)
{
    const char *name = word + (is_property(word) ? 2 : strspn(word, "-"));
    return must(strndup(name, *word == '-' ? strcspn(name, "=") : 0));
}

// How many words from this one on are an option with a credential: 0, 1 or 2.
static size_t count_secret_words(const strings *plain, size_t index)
{
    const char *word = plain->items[index], *equals = strchr(word, '=');
    const char *next = index + 1 < plain->count ? plain->items[index + 1] : "-";
    AUTO_FREE char *name = option_name(word);
    if (!equals)
        return text_starts_with(word, "--") && !text_starts_with(word, "--no-") && *next != '-' &&
                       setting_is_credential(name, next)
                   ? 2
                   : token_length(word) != 0;
    AUTO_FREE char *value = copy_string(equals + 1);
    return setting_is_credential(name, value) ||
           (is_property(word) && (!strip_urls_in_place(&value) || shows_secret(value)));
}

static bool strip_options(strings *raw, const strings *plain)
{
    AUTO_STRINGS strings dependents = {0};
    bool has_changed = false;
    for (size_t index = 0; index < raw->count; index++) {
        size_t count = raw->items[index] ? count_secret_words(plain, index) : 0;
        AUTO_FREE char *name = option_name(plain->items[index]);
        if (count)
            setting_list_dependents(name, &dependents);
        for (size_t word = index; word < index + count; word++)
            free(TAKE(raw->items[word]));
        char *rest;
        bool has_password = raw->items[index] && strip_passwords(raw->items[index], &rest);
        if (has_password) {
            free(raw->items[index]);
            raw->items[index] = rest;
        }
        has_changed |= count || has_password;
    }
    for (size_t index = 0; index < raw->count && dependents.count; index++) {
        AUTO_FREE char *name = option_name(plain->items[index]);
        if (setting_is_among(name, &dependents))
            free(TAKE(raw->items[index]));
    }
    return has_changed;
}

static bool holds_options(const char *name)
{
    size_t length = strlen(name);
    for (const char *const *ending = option_variables; *ending; ending++)
        if (length >= strlen(*ending) && text_equal(name + length - strlen(*ending), *ending))
            return true;
    return false;
}

bool value_strip_variable(const char *name, const char *value, char **rest)
{
    bool is_for_git = text_equal(name, "GIT_CONFIG_PARAMETERS");
    *rest = NULL;
    if (!is_for_git && !holds_options(name))
        return strip_urls(value, rest) || (text_starts_with(name, GIT_VALUE) && shows_secret(value));
    AUTO_STRINGS strings raw = {0};
    AUTO_STRINGS strings plain = {0};
    split_words(value, &raw, &plain);
    if (!(is_for_git ? strip_git_parameters : strip_options)(&raw, &plain))
        return false;
    *rest = join_words(&raw);
    return true;
}
