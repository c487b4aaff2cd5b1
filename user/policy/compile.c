#include "policy/compile.h"

#include <stdio.h>
#include <sys/param.h>

#include "automaton/dfa.h"
#include "base/error.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/faults.h"
#include "policy/tripwires.h"
#include "shared/event.h"

#define MAX_RULE_NUMBER (UINT16_MAX >> 1)
#define LEAST_ENTRY_BYTES 12

uint16_t compiler_add_rule(struct compiler *compiler, const struct entry *entry)
{
    compiler->nfa.rule = (uint16_t)MIN(PK_RULE_FIRST_LISTED + compiler->output->rules.count, MAX_RULE_NUMBER);
    vector_push(&compiler->output->rules, {.entry = *entry});
    return PK_MARK(compiler->nfa.rule);
}

uint16_t compiler_add_implied_rule(struct compiler *compiler, const char *name, const char *text)
{
    struct entry entry = {.text = strings_keep(&compiler->output->owned, copy_string(text)), .rule = name};
    return compiler_add_rule(compiler, &entry);
}

static int refuse_as_too_complex(const struct compiler *compiler, uint16_t rule)
{
    error_set("with the other wildcards, it needs more states than the limit; "
              "use fewer entries that have several wildcards");
    size_t index = (size_t)rule - PK_RULE_FIRST_LISTED;
    if (index < compiler->output->rules.count && compiler->output->rules.items[index].entry.file)
        return entry_blame(&compiler->output->rules.items[index].entry);
    return fail(E2BIG, "%s:1: the rules need more states than the limit; use fewer, or fewer wildcards",
                compiler->input->policy->file);
}

// One that is too long loses its middle.
static void add_entry_text(struct pk_rule *record, const char *text)
{
    int room = (int)sizeof record->name - record->name_length - 2, length = (int)strlen(text);
    if (room < LEAST_ENTRY_BYTES)
        return;
    char *place = record->name + record->name_length + 1;
    if (length <= room) {
        memcpy(place, text, (size_t)length + 1);
        return;
    }
    int head = room / 3, tail = length - (room - head - (int)strlen("..."));
    while (head && (text[head] & 0xc0) == 0x80)
        head--;
    while ((text[tail] & 0xc0) == 0x80)
        tail++;
    snprintf(place, (size_t)room + 1, "%.*s...%s", head, text, text + tail);
}

static struct pk_rule *name_rules(const struct compiled *compiled, uint32_t seed)
{
    struct pk_rule *records = allocate(compiled->rules.count * sizeof *records), *record = records;
    vector_each(rule, &compiled->rules) {
        record->response = (__u16)tripwire_response(&rule->entry);
        record->name_length = (__u16)MIN(strlen(rule->entry.rule), sizeof record->name);
        memcpy(record->name, rule->entry.rule, record->name_length);
        add_entry_text(record, rule->entry.text);
        if (rule->review.format || rule->review.covers_cache || rule->review.goes_by_name)
            record->review = rule->review;
        else if (!fault_describe(&rule->entry, seed, &record->fault))
            record->mock = rule->mock;
        record++;
    }
    return records;
}

static int finish_tables(struct compiler *compiler)
{
    struct compiled *output = compiler->output;
    if (PK_RULE_FIRST_LISTED + output->rules.count > MAX_RULE_NUMBER)
        return fail(E2BIG, "%s:1: with its profiles, more than %d rules", compiler->input->policy->file,
                    MAX_RULE_NUMBER);
    CLEANUP(dfa_free) struct dfa dfa = {0};
    uint16_t blamed = (uint16_t)compiler->first_policy_rule;
    if (dfa_build(&compiler->nfa, &dfa, &blamed) < 0)
        return refuse_as_too_complex(compiler, blamed);
    AUTO_FREE struct pk_rule *records = name_rules(output, compiler->context->seed);
    output->tables = dfa_lay_out(&dfa, records, output->rules.count);
    output->tables->flags = compiler->flags;
    output->tables->first_policy_rule = compiler->first_policy_rule;
    return output->tables->bytes > PK_MAX_TABLE_BYTES ? refuse_as_too_complex(compiler, 0) : 0;
}

static void compiler_free(struct compiler *compiler)
{
    nfa_free(&compiler->nfa);
    links_free(&compiler->links);
}

static struct compiler compiler_start(const struct compile_input *input, struct compiled *output,
                                      const struct pk_tables_header *writable)
{
    struct context *context = input->context;
    struct compiler compiler = {
        .input = input,
        .context = context,
        .output = output,
        .for_blocks = {.root = context->root},
        .for_allows = {.root = context->root, .writable = writable, .trusts_only_root = input->is_ceiling},
        .has_only_mocks = context_has_only_mocks(context) && !input->is_ceiling,
    };
    compiler.flags |= context->audits ? PK_TABLES_AUDIT : 0;
    compiler.flags |= context->is_dry_run ? PK_TABLES_DRY_RUN : 0;
    compiler.flags |= compiler.has_only_mocks ? PK_TABLES_WAIVES_APPROVAL : 0;
    compiler.flags |= faults_exist(input->policy) ? PK_TABLES_FAULTS : 0;
    nfa_init(&compiler.nfa);
    return compiler;
}

// Two passes: what the sandbox can write decides which symlinks and programs the second trusts.
int compile(const struct compile_input *input, struct compiled *compiled)
{
    AUTO_COMPILED struct compiled writable = {0};
    CLEANUP(compiler_free) struct compiler first = compiler_start(input, &writable, NULL);
    compile_writable_paths(&first);
    TRY(finish_tables(&first));

    CLEANUP(compiler_free) struct compiler second = compiler_start(input, compiled, writable.tables);
    TRY(compile_paths(&second));
    // Only now is it known which of the host's files show through scratch space.
    second.for_allows.sandbox = input->context;
    TRY(compile_commands(&second));
    compile_network(&second);
    compile_scratch(&second);
    return finish_tables(&second);
}

const struct entry *compiled_entry(const struct compiled *compiled, unsigned rule)
{
    return &compiled->rules.items[rule - PK_RULE_FIRST_LISTED].entry;
}

void compiled_free(struct compiled *compiled)
{
    if (!compiled->cache_file.mapped)
        free(compiled->tables);
    cache_file_close(&compiled->cache_file);
    free(compiled->rules.items);
    strings_free(&compiled->owned);
    strings_free(&compiled->secrets);
    strings_free(&compiled->downloads);
    strings_free(&compiled->cut_downloads);
    strings_free(&compiled->withheld);
    strings_free(&compiled->unvouched);
    strings_free(&compiled->writable);
    cJSON_Delete(compiled->settings);
    *compiled = (struct compiled){0};
}
