// What a token command is given.
#include "sandbox.h"
#include "support.h"

#include "launch/launch.h"

static void a_token_command_gets_nothing_that_leads_to_the_workspace(void **state)
{
    given("{}");
    struct launch launch = {.plan = sandbox, .identity = {.uid = getuid(), .gid = getgid()}};
    launch.plan.context.search_path = WS "/bin:relative:/usr/bin";
    setenv("PYTHONPATH", "/usr/lib:" WS "/lib", true);
    setenv("KEPT", "/usr/lib", true);
    AUTO_BUFFER struct buffer output = {0};
    char *argv[] = {"/bin/sh", "-c", "echo $PATH $PYTHONPATH $KEPT", NULL};
    expect_success(launch_run_token_command(&launch, argv, &output));
    expect_text(buffer_text(&output), "/usr/bin /usr/lib\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_command_gets_nothing_that_leads_to_the_workspace)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
