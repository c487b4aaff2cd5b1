#include "fuzz.h"

#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <sodium.h>

#include "base/buffer.h"
#include "policy/destination.h"

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t length)
{
    require(sodium_init() >= 0);
    // Exactly as long as it has to be, so that the sanitizer sees a read past the NUL.
    AUTO_FREE char *text = allocate(length + 1);
    memcpy(text, bytes, length);
    fuzz_one(text, length);
    return 0;
}

void fuzz_give_up(const char *file, int line, const char *condition)
{
    AUTO_FREE char *summary =
        format_string("%s:%d: failed: %s (last error: %s)", file, line, condition, error_message());
    __sanitizer_report_error_summary(summary);
    abort();
}

bool fuzz_has_succeeded(int result)
{
    require(result >= 0 || *error_message());
    return result >= 0;
}

int fuzz_count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < FUZZ_DESCRIPTORS; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

void fuzz_place(struct plan *plan)
{
    plan->context.root = copy_string("/dev/null");
    plan->context.workspace = copy_string("/task/app");
    plan_use_environment(plan, "/home/a", "/usr/bin");
}

void fuzz_ask(struct rulebook rules)
{
    query_path(rules, "/task/app/src/.env", PK_KIND_FILE, true);
    query_path(rules, "/home/a/.ssh", PK_KIND_DIRECTORY, false);
    query_move(rules, "/task/app/a", "/task/app/b/c", PK_KIND_DIRECTORY);
    char *argv[] = {"git", "-C", ".", "push", ""};
    query_exec(rules, &(struct program){"/usr/bin/git", 13, 100, argv, ARRAY_LENGTH(argv)},
               &(struct pk_task){0});
    struct destination destination;
    require(succeeds(destination_parse("192.0.2.7:443", &destination)));
    query_endpoint(rules, &destination.endpoint, "api.example.com");
    query_listen(rules, &destination.endpoint);
    query_name(rules, "api.example.com");
    query_unix(rules, "/run/docker.sock");
}
