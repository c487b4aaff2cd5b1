#include "policy/syntax.h"

#include "base/embed.h"
#include "base/text.h"

EMBED(program_options, "policy/program-options.json")

// Few policies have an entry that needs these, so they are read when one does.
static const cJSON *find_built_in(const char *name)
{
    static cJSON *all;
    if (!all) {
        AUTO_FREE char *text = copy_string(embedded_program_options);
        cJSON_Minify(text);
        all = must(cJSON_Parse(text));
    }
    json_each(item, all) {
        json_each(program, json_member(item, "programs"))
            if (text_equal(program->valuestring, name))
                return item;
    }
    return NULL;
}

static void add_options(struct syntax *syntax, const cJSON *list, enum arity arity)
{
    json_each(item, list) {
        struct known_option option = {.arity = arity};
        AUTO_FREE char *words = copy_string(cJSON_IsString(item) ? item->valuestring : "");
        for (char *rest = words, *word; (word = strsep(&rest, " "));) {
            if (text_equal(word, "VALUE"))
                option.arity = ARITY_REQUIRED;
            else if (text_equal(word, "[VALUE]"))
                option.arity = ARITY_OPTIONAL;
            else if (*word && word[1] && (*word == '-' || text_equal(word + 1, "*")))
                strings_add(&option.spellings, word);
        }
        vector_push(&syntax->options, option);
    }
}

struct syntax syntax_of_program(const char *name, const cJSON *description)
{
    bool is_described = json_member(description, "options") || json_member(description, "commands");
    const cJSON *source = is_described ? description : find_built_in(name);
    struct syntax syntax = {.commands = json_member(source, "commands"),
                            .is_getopt = source != NULL,
                            .abbreviates = json_is_true(source, "abbreviates")};
    add_options(&syntax, json_member(source, "options"), ARITY_NONE);
    add_options(&syntax, json_member(description, "flags"), ARITY_NONE);
    add_options(&syntax, json_member(description, "valueOptions"), ARITY_REQUIRED);
    return syntax;
}

struct syntax syntax_of_command(const struct syntax *program, const char *command)
{
    const cJSON *options = json_member(program->commands, command);
    struct syntax syntax = {.is_getopt = options != NULL, .abbreviates = options && program->abbreviates};
    add_options(&syntax, options, ARITY_NONE);
    return syntax;
}

const struct known_option *syntax_find(const struct syntax *syntax, const char *spelling)
{
    vector_each(option, &syntax->options)
        if (strings_contain(&option->spellings, spelling))
            return option;
    return NULL;
}

const char *syntax_expand(const struct syntax *syntax, const char *spelling)
{
    if (!syntax->abbreviates || !text_starts_with(spelling, "--") || !spelling[2])
        return spelling;
    const char *found = NULL;
    vector_each(option, &syntax->options)
        vector_each(whole, &option->spellings) {
            if (!text_starts_with(*whole, spelling))
                continue;
            if (found && !text_equal(found, *whole))
                return spelling;
            found = *whole;
        }
    return found ? found : spelling;
}

void syntax_free(struct syntax *syntax)
{
    vector_each(option, &syntax->options)
        strings_free(&option->spellings);
    free(syntax->options.items);
    *syntax = (struct syntax){0};
}
