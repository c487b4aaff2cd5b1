#include "policy/requirements.h"

#include <ctype.h>

#include "base/text.h"

const struct syntax *requirements_syntax(const struct requirements *needs, size_t operands)
{
    return operands && needs->program.commands ? &needs->command : &needs->program;
}

static const struct syntax *current_syntax(const struct requirements *needs)
{
    return requirements_syntax(needs, needs->leading.count);
}

static void add_operand(struct requirements *needs, const char *word)
{
    const struct syntax *syntax = current_syntax(needs);
    if (syntax->commands)
        needs->command = syntax_of_command(syntax, word);
    if (syntax->commands || (!needs->anywhere.count && needs->leading.count < MOST_LEADING))
        vector_push(&needs->leading, word);
    else
        vector_push(&needs->anywhere, {.syntax = syntax, .value = word});
}

// `value` is what is joined to it, or NULL. Returns how many further words it takes of `next`, which may be
// NULL.
static size_t add_option(struct requirements *needs, const char *spelling, const char *value,
                         const char *next)
{
    const struct syntax *syntax = current_syntax(needs);
    spelling = syntax_expand(syntax, spelling);
    const struct known_option *first = syntax_find(syntax, spelling);
    if (!first) {
        struct requirement unknown = {.syntax = syntax, .value = value};
        unknown.may_own_next = !value && next && *next != '-' && !syntax->commands;
        strings_add(&unknown.spellings, spelling);
        vector_push(&needs->anywhere, unknown);
        return 0;
    }
    bool takes_next = first->arity == ARITY_REQUIRED && !value && next;
    vector_each(option, &syntax->options) {
        if (!strings_contain(&option->spellings, spelling))
            continue;
        struct requirement known = {
            .syntax = syntax, .arity = option->arity, .value = takes_next ? next : value};
        strings_add_copies(&known.spellings, &option->spellings);
        vector_push(&needs->anywhere, known);
    }
    return takes_next;
}

static size_t add_cluster(struct requirements *needs, const char *letters, const char *next)
{
    for (;; letters++) {
        char spelling[] = {'-', *letters, '\0'};
        const struct known_option *option = syntax_find(current_syntax(needs), spelling);
        if (!letters[1])
            return add_option(needs, spelling, NULL, next);
        if (!isalnum((unsigned char)letters[1]) || (option && option->arity != ARITY_NONE))
            return add_option(needs, spelling, letters + 1 + (letters[1] == '='), NULL);
        add_option(needs, spelling, NULL, NULL);
    }
}

void requirements_read(struct requirements *needs, const char *program, const cJSON *description,
                       char *const *words, size_t count)
{
    needs->program = syntax_of_program(program, description);
    bool has_ended = false;
    for (size_t index = 0; index < count; index++) {
        const struct syntax *syntax = current_syntax(needs);
        const char *word = words[index], *next = index + 1 < count ? words[index + 1] : NULL;
        const char *equals = strchr(word, '=');
        AUTO_FREE char *spelling = must(strndup(word, strcspn(word, "=")));
        if (has_ended || *spelling != '-' || !spelling[1])
            add_operand(needs, word);
        else if (syntax->is_getopt && word[1] != '-' && (!spelling[2] || !syntax_find(syntax, spelling)))
            index += add_cluster(needs, word + 1, next);
        else
            index += add_option(needs, spelling, equals ? equals + 1 : NULL, next);
        has_ended |= syntax->is_getopt && text_equal(word, "--");
    }
    while (needs->anywhere.count > MOST_ANYWHERE) {
        strings_free(&needs->anywhere.items[--needs->anywhere.count].spellings);
        needs->anywhere.items[needs->anywhere.count - 1].may_own_next = false;
    }
}

void requirements_free(struct requirements *needs)
{
    syntax_free(&needs->program);
    syntax_free(&needs->command);
    free(needs->leading.items);
    vector_each(need, &needs->anywhere)
        strings_free(&need->spellings);
    free(needs->anywhere.items);
}
