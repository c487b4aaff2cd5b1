// One set of steps reads the arguments as the program would, and where it cannot tell, in both ways. From
// wherever that is at a word or a letter, others mark a slot for each requirement that they see met.
#include "automaton/conjunction.h"
#include "base/text.h"
#include "policy/arguments.h"

// The slots after it are those of the requirements.
#define LEADING_SLOT 0
_Static_assert(MOST_ANYWHERE < PK_SLOTS, "each requirement needs a slot");

enum root {
    ROOT_START,
    ROOT_AFTER_COMMAND,
};

// Where the reading can be, after so many of the leading operands.
struct stage {
    struct nfa *nfa;
    const struct syntax *syntax;
    bool is_last;
    nfa_node word;
    nfa_node value;        // Within a word that is passed over.
    nfa_node letter;       // At a letter of a cluster of short options.
    nfa_node past_options; // At a word after "--".
};

// A trie of its own, whose steps do not count among those of `from`.
static nfa_node add_branch(struct nfa *nfa, nfa_node from)
{
    nfa_node branch = nfa_add_node(nfa);
    nfa_join(nfa, from, branch);
    return branch;
}

static bool is_short(const char *spelling)
{
    return *spelling == '-' && spelling[1] != '-' && !spelling[2];
}

static bool may_take_next(enum arity arity)
{
    return arity == ARITY_REQUIRED || arity == ARITY_UNKNOWN;
}

// A node that follows a letter in a cluster.
static nfa_node add_after_letter(const struct stage *stage, enum arity arity)
{
    struct nfa *nfa = stage->nfa;
    nfa_node node = nfa_add_node(nfa);
    if (arity == ARITY_NONE || arity == ARITY_UNKNOWN)
        nfa_join(nfa, node, stage->letter);
    // A dash is no letter, but must not end the reading either.
    if (arity == ARITY_NONE)
        nfa_link(nfa, node, NFA_BYTE, '-', stage->value);
    else
        nfa_link(nfa, node, NFA_SET, nfa_set_except(nfa, '\0'), stage->value);
    if (arity == ARITY_OPTIONAL)
        nfa_link(nfa, node, NFA_BYTE, '\0', stage->word);
    if (may_take_next(arity))
        nfa_link(nfa, node, NFA_BYTE, '\0', stage->value);
    return node;
}

static void pass_clusters(const struct stage *stage)
{
    struct nfa *nfa = stage->nfa;
    struct byte_set letters[ARITY_REQUIRED + 1] = {[ARITY_UNKNOWN] =
                                                       *nfa_set_numbered(nfa, nfa_set_except(nfa, '-'))};
    // "- a note" is no cluster.
    byte_set_remove(&letters[ARITY_UNKNOWN], ' ');
    byte_set_add(&letters[ARITY_OPTIONAL], ' ', ' ');
    vector_each(option, &stage->syntax->options)
        vector_each(spelling, &option->spellings)
            if (is_short(*spelling)) {
                unsigned char letter = (unsigned char)(*spelling)[1];
                byte_set_add(&letters[option->arity], letter, letter);
                byte_set_remove(&letters[ARITY_UNKNOWN], letter);
            }
    nfa_link(nfa, stage->word, NFA_BYTE, '-', stage->letter);
    nfa_link(nfa, stage->letter, NFA_BYTE, '\0', stage->word);
    for (enum arity arity = 0; arity <= ARITY_REQUIRED; arity++)
        nfa_link(nfa, stage->letter, NFA_SET, nfa_set(nfa, &letters[arity]), add_after_letter(stage, arity));
}

// Those that are words of their own: all but the short options of getopt. Each is read both with and without
// a value, which never loses a match. Knowing them by name would take a hundred times the states.
static void pass_named_options(const struct stage *stage)
{
    struct nfa *nfa = stage->nfa;
    nfa_node dashes = nfa_bytes(nfa, stage->word, "--", stage->syntax->is_getopt ? 2 : 1);
    if (stage->syntax->is_getopt)
        nfa_link(nfa, dashes, NFA_BYTE, '\0', stage->past_options);
    arguments_add_unknown_options(nfa, dashes, stage->word, stage->value);
}

static void pass_operands(const struct stage *stage)
{
    struct nfa *nfa = stage->nfa;
    nfa_link(nfa, stage->word, NFA_BYTE, '\0', stage->word);
    nfa_link(nfa, stage->word, NFA_SET, nfa_set_except(nfa, '-'), stage->value);
    nfa_join(nfa, stage->past_options, arguments_add_rest_of_word(nfa, stage->past_options));
}

// A node that follows an option's name, and leads to `met` if it is given that value.
static nfa_node add_value(struct nfa *nfa, enum arity arity, const char *spelling, struct word value,
                          nfa_node met)
{
    nfa_node node = nfa_add_node(nfa), start = nfa_add_node(nfa);
    nfa_join(nfa, arguments_add_word(nfa, start, value), met);
    nfa_link(nfa, node, NFA_BYTE, '=', start);
    if (may_take_next(arity))
        nfa_link(nfa, node, NFA_BYTE, '\0', start);
    if (is_short(spelling) && (*value.text || value.kind == WORD_PREFIX))
        nfa_join(nfa, node, start);
    return node;
}

// An abbreviation that is ambiguous counts too: the program refuses it, unless it is a version with fewer
// options.
static void add_name(const struct stage *stage, const char *name, nfa_node to)
{
    bool abbreviates = stage->syntax->abbreviates && text_starts_with(name, "--");
    nfa_node node = add_branch(stage->nfa, stage->word);
    for (size_t length = 1; name[length - 1]; length++) {
        node = nfa_bytes(stage->nfa, node, name + length - 1, 1);
        AUTO_FREE char *start = must(strndup(name, length));
        if (!name[length] || (abbreviates && length > 2 && !syntax_find(stage->syntax, start)))
            nfa_join(stage->nfa, node, to);
    }
}

static void add_operand(const struct stage *stage, struct word operand, nfa_node met)
{
    struct nfa *nfa = stage->nfa;
    nfa_node start = add_branch(nfa, stage->word);
    nfa_join(nfa, stage->past_options, start);
    nfa_join(nfa, arguments_add_word(nfa, start, operand), met);
}

// A node that follows the option's name. `met` is the requirement's node, followed by those of the later
// ones.
static nfa_node add_after_name(const struct stage *stage, const struct requirement *need,
                               const char *spelling, nfa_node met)
{
    struct nfa *nfa = stage->nfa;
    nfa_node named =
        need->value.text ? add_value(nfa, need->arity, spelling, need->value, met) : nfa_add_node(nfa);
    if (!need->value.text && stage->syntax->is_getopt && is_short(spelling)) {
        nfa_join(nfa, named, met);
    } else if (!need->value.text) {
        nfa_link(nfa, named, NFA_BYTE, '\0', met);
        nfa_link(nfa, named, NFA_BYTE, '=', met);
    }
    if (need->may_own_next) {
        nfa_node both = nfa_add_node(nfa);
        nfa_join(nfa, both, met);
        nfa_join(nfa, both, met + 1);
        nfa_join(nfa, named, add_value(nfa, need->arity, spelling, need[1].value, both));
    }
    return named;
}

static void add_spelling(const struct stage *stage, const struct requirement *need, const char *spelling,
                         nfa_node met)
{
    if (*spelling != '-') {
        if (stage->is_last)
            add_operand(stage, (struct word){(char[]){*spelling, '\0'}, WORD_PREFIX}, met);
    } else if (stage->syntax->is_getopt && is_short(spelling)) {
        nfa_link(stage->nfa, stage->letter, NFA_BYTE, (unsigned char)spelling[1],
                 add_after_name(stage, need, spelling, met));
    } else {
        add_name(stage, spelling, add_after_name(stage, need, spelling, met));
    }
}

static void add_prefix(const struct stage *stage, const struct requirement *need, nfa_node met)
{
    struct nfa *nfa = stage->nfa;
    nfa_node rest = nfa_bytes(nfa, add_branch(nfa, stage->word), need->prefix, strlen(need->prefix));
    nfa_link(nfa, rest, NFA_SET, nfa_set_except(nfa, '='), rest);
    nfa_join(nfa, rest, add_after_name(stage, need, "--", met));
}

static struct stage add_stage(struct nfa *nfa, const struct requirements *needs, size_t operands,
                              nfa_node first_met)
{
    struct stage stage = {nfa, requirements_syntax(needs, operands), operands == needs->leading.count};
    stage.word = nfa_add_node(nfa);
    stage.value = arguments_add_rest_of_word(nfa, stage.word);
    stage.letter = nfa_add_node(nfa);
    stage.past_options = nfa_add_node(nfa);
    if (stage.is_last && !needs->anywhere.count)
        return stage;
    pass_named_options(&stage);
    if (stage.syntax->is_getopt)
        pass_clusters(&stage);
    if (stage.is_last && !stage.syntax->commands)
        pass_operands(&stage);
    vector_each(need, &needs->anywhere) {
        nfa_node met = first_met + (nfa_node)(need - needs->anywhere.items);
        if (need->syntax != stage.syntax)
            continue;
        if (need->prefix)
            add_prefix(&stage, need, met);
        else if (!need->spellings.count && stage.is_last)
            add_operand(&stage, need->value, met);
        vector_each(spelling, &need->spellings)
            add_spelling(&stage, need, *spelling, met);
    }
    return stage;
}

static void add_parts(struct nfa *parts, const struct requirements *needs)
{
    nfa_node first_met = (nfa_node)parts->nodes.count;
    for (unsigned index = 0; index < needs->anywhere.count; index++)
        nfa_mark(parts, nfa_add_node(parts), LEADING_SLOT + 1 + index, 1, 0);
    struct stage stage = add_stage(parts, needs, 0, first_met);
    nfa_join(parts, parts->roots[ROOT_START], stage.word);
    for (size_t index = 0; index < needs->leading.count; index++) {
        struct stage next = add_stage(parts, needs, index + 1, first_met);
        struct word operand = needs->leading.items[index];
        nfa_join(parts, arguments_add_word(parts, add_branch(parts, stage.word), operand), next.word);
        nfa_join(parts, arguments_add_word(parts, stage.past_options, operand),
                 stage.syntax->commands ? next.word : next.past_options);
        if (!index)
            nfa_join(parts, parts->roots[ROOT_AFTER_COMMAND], next.word);
        stage = next;
    }
    nfa_mark(parts, stage.word, LEADING_SLOT, 1, 0);
    nfa_mark(parts, stage.past_options, LEADING_SLOT, 1, 0);
}

struct any_order any_order_add(struct nfa *nfa, const struct requirements *needs)
{
    CLEANUP(nfa_free) struct nfa parts;
    nfa_init(&parts);
    add_parts(&parts, needs);
    nfa_node starts[PK_ROOT_CAPACITY] = {0};
    nfa_node end = conjunction_add(nfa, &parts, 1 + (unsigned)needs->anywhere.count, starts);
    return (struct any_order){starts[ROOT_START], starts[ROOT_AFTER_COMMAND], end};
}
