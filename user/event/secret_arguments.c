#include "event/secret_arguments.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/embed.h"
#include "base/files.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/text.h"

EMBED(secret_arguments, "policy/secret-arguments.json")

// A member of "clients". docs/log.md says what each key means.
struct client {
    const cJSON *when, *options, *attached, *after;
    const char *flags, *separator;
    bool in_last, in_operands, in_input, ends_at_operand;
};

typedef VECTOR(uint32_t) numbers;

static struct {
    cJSON *document;
    VECTOR(struct client) clients;
    struct intern programs;
    VECTOR(numbers) clients_of; // By a program's number.
} known;

// The words of one command, among those of a script.
struct command {
    const struct shell_word *words;
    size_t *starts;
    size_t first, end;
    size_t first_before; // Where the command before it starts.
};

static void load(void)
{
    AUTO_FREE char *text = copy_string(embedded_secret_arguments);
    cJSON_Minify(text);
    known.document = must(cJSON_Parse(text));
    json_each(item, json_member(known.document, "clients")) {
        json_each(program, json_member(item, "programs")) {
            const char *name = program->valuestring;
            numbers *of_program = intern_item(&known.programs, &known.clients_of, name, strlen(name));
            vector_push(of_program, (uint32_t)known.clients.count);
        }
        vector_push(&known.clients, {
                                        .when = json_member(item, "when"),
                                        .options = json_member(item, "options"),
                                        .attached = json_member(item, "attached"),
                                        .after = json_member(item, "after"),
                                        .flags = json_string(item, "flags", ""),
                                        .separator = json_string(item, "separator", NULL),
                                        .in_last = json_is_true(item, "last"),
                                        .in_operands = json_is_true(item, "operands"),
                                        .in_input = json_is_true(item, "input"),
                                        .ends_at_operand = json_is_true(item, "endsAtOperand"),
                                    });
    }
}

static const char *text_at(const struct command *command, size_t index)
{
    return command->words[index].text.bytes;
}

// Whether the words from `first` up to `end` finish with one of the phrases, which are globs and spaces.
static bool ends_with_any(const struct command *command, size_t first, size_t end, const cJSON *phrases,
                          int flags)
{
    json_each(phrase, phrases) {
        AUTO_FREE char *globs = copy_string(phrase->valuestring);
        for (size_t index = end; index > first;) {
            char *space = strrchr(globs, ' ');
            if (fnmatch(space ? space + 1 : globs, text_at(command, --index), flags) != 0)
                break;
            if (!space)
                return true;
            *space = '\0';
        }
    }
    return false;
}

static void hide(const struct command *command, const struct client *client, size_t index, size_t start)
{
    const char *text = text_at(command, index);
    const char *separator = client->separator ? strpbrk(text + start, client->separator) : NULL;
    if (separator)
        start = (size_t)(separator + 1 - text);
    if (separator || !client->separator)
        command->starts[index] = MIN(command->starts[index], start);
}

// The offset just past one of `names` at the start of a word, or 0. A short option may end a cluster of
// flags.
static size_t skip_name(const struct client *client, const cJSON *names, const char *text, bool is_prefix)
{
    json_each(item, names) {
        const char *name = item->valuestring;
        size_t length = strlen(name), flags = *text == '-' ? 1 + strspn(text + 1, client->flags) : 0;
        if (*name == '-' && length == 2 && flags && text[flags] == name[1])
            return flags + 1;
        if (text_starts_with(text, name) && (is_prefix || !text[length] || text[length] == '='))
            return length;
    }
    return 0;
}

// docker run --name mongo -p 27017:27017
static bool is_port_mapping(const char *text)
{
    return strchr(text, ':') && !text[strspn(text, "0123456789.:")];
}

// Returns whether the next word is the option's value.
static bool search_option(const struct command *command, const struct client *client, size_t index)
{
    const char *text = text_at(command, index);
    size_t start = skip_name(client, client->attached, text, true);
    if (!start && (start = skip_name(client, client->options, text, false))) {
        if (!text[start] && index + 1 < command->end) {
            const char *value = text_at(command, index + 1);
            if (text_starts_with(value, "--") || is_port_mapping(value))
                return false;
            hide(command, client, index + 1, 0);
            return true;
        }
        start += text[start] == '=';
    }
    if (start && !is_port_mapping(text + start))
        hide(command, client, index, start);
    return false;
}

// echo PASSWORD | client, and client <<< PASSWORD
static void search_input(const struct command *command, const struct client *client)
{
    for (size_t index = command->first; index < command->end; index++)
        if (command->words[index].is_input)
            hide(command, client, index, 0);
    const char *source = path_name(text_at(command, command->first_before));
    if (!command->words[command->first].is_piped_to || !text_is_any(source, STRINGS("echo", "printf", "yes")))
        return;
    for (size_t index = command->first_before + 1; index < command->first; index++)
        if (index + 1 == command->first || !strchr("-%", *text_at(command, index)))
            hide(command, client, index, 0);
}

static void search_client(const struct command *command, const struct client *client, size_t program)
{
    bool applies = !client->when;
    for (size_t end = program + 2; !applies && end <= command->end; end++)
        applies = ends_with_any(command, program + 1, end, client->when, 0);
    if (!applies)
        return;
    if (client->in_input)
        search_input(command, client);
    for (size_t index = program + 1; index < command->end; index++) {
        char initial = *text_at(command, index);
        if (initial != '-' && client->ends_at_operand)
            return;
        if ((client->in_last && index + 1 == command->end && initial != '-') ||
            (client->in_operands && !strchr("-@/.", initial)) ||
            (initial != '-' && ends_with_any(command, program, index, client->after, 0)))
            hide(command, client, index, 0);
        else
            index += search_option(command, client, index);
    }
}

// A client may be named at any word, since sudo, ssh, docker exec and many more start one from their own.
static void search_command(const struct command *command)
{
    AUTO_FREE bool *is_searched = allocate(known.clients.count * sizeof *is_searched);
    for (size_t index = command->first; index < command->end; index++) {
        if (command->words[index].first_quote == 0 &&
            ends_with_any(command, command->first, index, json_member(known.document, "sql"), FNM_CASEFOLD))
            command->starts[index] = 0;
        const char *name = path_name(text_at(command, index));
        uint32_t program;
        if (!intern_find(&known.programs, name, strlen(name), &program))
            continue;
        vector_each(number, &known.clients_of.items[program]) {
            const struct client *client = &known.clients.items[*number];
            // One search reaches the end of the command, unless the client stops it.
            if (!is_searched[*number])
                search_client(command, client, index);
            is_searched[*number] = !client->ends_at_operand;
        }
    }
}

// Whether the list could apply, going by its text alone.
static bool may_apply(const shell_words *words)
{
    vector_each(word, words) {
        AUTO_FREE char *quoted = format_string("\"%s\"", path_name(word->text.bytes));
        if (word->first_quote == 0 || strstr(embedded_secret_arguments, quoted))
            return true;
    }
    return false;
}

void secret_arguments_find(const shell_words *words, size_t *starts)
{
    // A launcher has only one line, which seldom makes the list worth parsing.
    static bool was_called;
    bool is_first = !was_called;
    was_called = true;
    if (is_first && !may_apply(words))
        return;
    if (!known.document)
        load();
    struct command command = {.words = words->items, .starts = starts};
    while (command.end < words->count) {
        command.first_before = command.first;
        command.first = command.end++;
        while (command.end < words->count && !words->items[command.end].starts_command)
            command.end++;
        search_command(&command);
    }
}
