// The matcher's short cuts give the answers of the long way.
#include <sys/param.h>

#include "sandbox.h"
#include "shared/naming.h"
#include "shared/scan.h"
#include "support.h"

static void folding_keeps_the_larger_number_in_each_slot(void **state)
{
    static const __u16 numbers[] = {0, 1, 2, 0x7ffe, 0x7fff, 0x8000, 0x8001, 0xfffe, 0xffff};
    for (int round = 0; round < 10000; round++) {
        struct pk_marks kept = {0}, offered = {0};
        for (int slot = 0; slot < PK_SLOTS; slot++) {
            kept.slot[slot] = numbers[lrand48() % ARRAY_LENGTH(numbers)];
            offered.slot[slot] = numbers[lrand48() % ARRAY_LENGTH(numbers)];
        }
        struct pk_marks total = kept;
        fold_marks(&total, &offered);
        for (int slot = 0; slot < PK_SLOTS; slot++)
            assert_int_equal(total.slot[slot], MAX(kept.slot[slot], offered.slot[slot]));
    }
}

// Of the first `length` bytes, with a slash in place of a NUL.
static __u64 hash_of(const char *path, size_t length)
{
    __u64 hash = 0;
    for (size_t index = 0; index < length; index++)
        hash = (hash + (path[index] ? (__u8)path[index] : '/')) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

// As the kernel asks, with the hashes that bookmarks go by.
static void ask(struct pk_request *request, const char *path, bool writing, bool knows_grandparent)
{
    size_t length = strlen(path);
    memcpy(PK_TEXT_AT(request, PK_TEXT_TARGET), path, length);
    request->span[PK_TEXT_TARGET].length = (__u32)length;
    request->parent_length = (__u32)(strrchr(path, '/') + 1 - path);
    const char *earlier_slash = memrchr(path, '/', request->parent_length - 1);
    request->grandparent_length = knows_grandparent ? (__u32)(earlier_slash + 1 - path) : 0;
    request->grandparent = hash_of(path, request->grandparent_length);
    request->directory = hash_of(path, request->parent_length);
    request->target_hash = hash_of(path, length + 1);
    request->event.op = writing ? PK_OP_WRITE : PK_OP_READ;
    pk_judge_file(request, writing ? PK_ACCESS_WRITE : PK_ACCESS_READ);
}

static void bookmarks_change_no_verdict(void **state)
{
    static const char *const names[] = {"a", ".env", ".ENV", "Keys", "keys.", "open", "x.key", "GIT~1", "ä"};
    given("{'filesystem': {'blockedReadPaths': ['Keys', '*.key', '!Keys/open'], 'blockedWritePaths': "
          "['a/Ä']}}");
    assert_int_equal(sandbox_add_ceiling("{'filesystem': {'blockedReadPaths': ['**/open/a']}}"), 0);
    struct rulebook rules = sandbox_rules();
    AUTO_FREE struct pk_request *request = allocate(sizeof *request);
    request->tables = (uintptr_t)rules.policy;
    request->ceilings[PK_CEILING_LOCAL] = (uintptr_t)rules.ceilings[PK_CEILING_LOCAL];
    int allowed = 0, rounds = 30000;
    for (int round = 0; round < rounds; round++) {
        char path[128], *end = stpcpy(path, WS);
        for (long depth = lrand48() % 3; depth >= 0; depth--)
            end = stpcpy(stpcpy(end, "/"), names[lrand48() % ARRAY_LENGTH(names)]);
        bool writing = lrand48() % 2;
        request->naming[PK_TEXT_TARGET] = (__u32)(lrand48() % (PK_NAMING_DOS + 1));
        request->kind = lrand48() % 2 ? PK_KIND_FILE : PK_KIND_DIRECTORY;
        ask(request, path, writing, lrand48() % 2);
        struct verdict fresh =
            query_file(rules, path, &(struct file_facts){request->naming[PK_TEXT_TARGET], request->kind},
                       writing ? PK_OP_WRITE : PK_OP_READ);
        expect(request->event.class == fresh.class && request->event.rule == fresh.rule, "%s", path);
        allowed += fresh.class == PK_ALLOWED;
    }
    assert_in_range(allowed, rounds / 10, rounds - rounds / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folding_keeps_the_larger_number_in_each_slot),
        cmocka_unit_test(bookmarks_change_no_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
