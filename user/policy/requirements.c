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

static void add_operand(struct requirements *needs, struct word word)
{
    const struct syntax *syntax = current_syntax(needs);
    if (syntax->commands)
        needs->command = syntax_of_command(syntax, word.kind == WORD_EXACT ? word.text : "");
    if (syntax->commands ||
        (!needs->anywhere.count && !needs->has_passed_run && needs->leading.count < MOST_LEADING))
        vector_push(&needs->leading, word);
    else
        vector_push(&needs->anywhere, {.syntax = syntax, .value = word});
}

static bool may_own(const struct syntax *syntax, const struct word *next)
{
    return next && next->kind != WORD_RUN && *next->text != '-' && !syntax->commands;
}

// Any value at all asks no more than the option does.
static struct word as_value(struct word word)
{
    return word.kind == WORD_EXACT || *word.text ? word : (struct word){0};
}

// `joined` is the value in the same word, if it has a text. Returns how many further words it takes of
// `next`, which may be NULL.
static size_t add_option(struct requirements *needs, const char *spelling, struct word joined,
                         const struct word *next)
{
    const struct syntax *syntax = current_syntax(needs);
    spelling = syntax_expand(syntax, spelling);
    const struct known_option *first = syntax_find(syntax, spelling);
    if (!first) {
        struct requirement unknown = {.syntax = syntax, .value = as_value(joined)};
        unknown.may_own_next = !joined.text && may_own(syntax, next);
        strings_add(&unknown.spellings, spelling);
        vector_push(&needs->anywhere, unknown);
        return 0;
    }
    bool takes_next = first->arity == ARITY_REQUIRED && !joined.text && next;
    vector_each(option, &syntax->options) {
        if (!strings_contain(&option->spellings, spelling))
            continue;
        struct requirement known = {
            .syntax = syntax, .arity = option->arity, .value = as_value(takes_next ? *next : joined)};
        strings_add_copies(&known.spellings, &option->spellings);
        vector_push(&needs->anywhere, known);
    }
    return takes_next;
}

// `--force*` is any option that starts so, in any of its spellings.
static void add_option_prefix(struct requirements *needs, const char *prefix, const struct word *next)
{
    const struct syntax *syntax = current_syntax(needs);
    struct requirement any = {.syntax = syntax, .prefix = prefix, .may_own_next = may_own(syntax, next)};
    vector_each(option, &syntax->options) {
        bool starts_so = false;
        vector_each(spelling, &option->spellings)
            starts_so |= text_starts_with(*spelling, prefix);
        vector_each(spelling, &option->spellings)
            if (starts_so)
                strings_add_unique(&any.spellings, *spelling);
    }
    vector_push(&needs->anywhere, any);
}

static size_t add_cluster(struct requirements *needs, struct word cluster, const struct word *next)
{
    for (const char *letters = cluster.text + 1;; letters++) {
        char spelling[] = {'-', *letters, '\0'};
        const struct known_option *option = syntax_find(current_syntax(needs), spelling);
        if (!letters[1] && cluster.kind == WORD_EXACT)
            return add_option(needs, spelling, (struct word){0}, next);
        if (!isalnum((unsigned char)letters[1]) || (option && option->arity != ARITY_NONE))
            return add_option(needs, spelling, (struct word){letters + 1 + (letters[1] == '='), cluster.kind},
                              NULL);
        add_option(needs, spelling, (struct word){0}, NULL);
    }
}

// Returns how many further words it takes of `next`.
static size_t add_dashed(struct requirements *needs, struct word word, const struct word *next)
{
    const struct syntax *syntax = current_syntax(needs);
    const char *equals = strchr(word.text, '=');
    AUTO_FREE char *spelling = must(strndup(word.text, strcspn(word.text, "=")));
    if (syntax->is_getopt && spelling[1] && spelling[1] != '-' &&
        (!spelling[2] || !syntax_find(syntax, spelling)))
        return add_cluster(needs, word, next);
    if (equals || word.kind == WORD_EXACT)
        return add_option(needs, spelling, equals ? (struct word){equals + 1, word.kind} : (struct word){0},
                          next);
    add_option_prefix(needs, word.text, next);
    return 0;
}

static bool is_option(struct word word)
{
    return *word.text == '-' && word.text[1] != '=' && (word.text[1] || word.kind == WORD_PREFIX);
}

void requirements_read(struct requirements *needs, const char *program, const cJSON *description,
                       const word_list *words)
{
    needs->program = syntax_of_program(program, description);
    bool has_ended = false;
    for (size_t index = 0; index < words->count; index++) {
        bool is_getopt = current_syntax(needs)->is_getopt;
        struct word word = words->items[index];
        const struct word *next = index + 1 < words->count ? &words->items[index + 1] : NULL;
        if (word.kind == WORD_RUN)
            needs->has_passed_run = true;
        else if (has_ended || !is_option(word))
            add_operand(needs, word);
        else
            index += add_dashed(needs, word, next);
        has_ended |= is_getopt && word.kind == WORD_EXACT && text_equal(word.text, "--");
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
