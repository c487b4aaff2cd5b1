// All that the host makes of a guest's link: frames, messages, streams and records. Each message of the
// script is what one read brings. No QEMU runs, so the machine's part is played here.
#include "fuzz.h"
#include "script.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/destination.h"
#include "vm/session.h"
#include "vm/sockets.h"

#define MAX_RECORD_BYTES (1 << 24)

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap names them.
int __wrap_kill(pid_t process, int number);
int __wrap_raise(int number);

// A guest that says it has stopped would stop the fuzzer too.
int __wrap_kill(pid_t process, int number)
{
    require(number == SIGSTOP || number == SIGCONT);
    return 0;
}

int __wrap_raise(int number)
{
    require(number == SIGTSTP);
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

bool machine_has_lost_files(const struct machine *machine)
{
    return false;
}

void machine_end(struct machine *machine)
{
    close_descriptor(&machine->mux);
}

static struct launch launch = {.events_file = "events"};
// The guest is told of both services, and the policy opens the first.
static struct egress egress = {&launch.plan};
static int listeners[2];

static void set_up(void)
{
    for (size_t index = 0; index < ARRAY_LENGTH(listeners); index++) {
        struct pk_endpoint endpoint = {0};
        struct sockaddr_storage address;
        require(endpoint_parse_address("127.0.0.1", &endpoint));
        listeners[index] = sockets_listen(&endpoint);
        require(getsockname(listeners[index], (struct sockaddr *)&address, &(socklen_t){sizeof address}) ==
                0);
        require(sockets_read_address(&address, &endpoint));
        vector_push(&egress.services, endpoint);
    }
    AUTO_FREE char *policy = format_string("{\"baseline\":false,\"network\":{\"allow\":[\"127.0.0.1:%u\"]}}",
                                           egress.services.items[0].port);
    fuzz_place(&launch.plan);
    require(
        succeeds(policy_from_document(cJSON_Parse(policy), "fuzz", "", ORIGIN_USER, &launch.plan.policy)));
    require(succeeds(profiles_load(NULL, &launch.plan.profiles)) &&
            succeeds(plan_compile(&launch.plan, NULL)));
    // The session would pass the caller's input on.
    AUTO_CLOSE int input = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    require(dup2(input, STDIN_FILENO) == STDIN_FILENO);
}

static void send_script(int guest, const char *text, size_t length)
{
    AUTO_BUFFER struct buffer message = {0};
    for (struct script_reader script = {text, text + length}; script_next(&script, &message);)
        if (send(guest, message.bytes, message.length, MSG_DONTWAIT) < 0)
            break;
    require(shutdown(guest, SHUT_WR) == 0);
}

// They are reset, or their ports would stay taken.
static size_t take_connections(int listener)
{
    size_t count = 0;
    for (int accepted; (accepted = accept(listener, NULL, NULL)) >= 0; count++) {
        setsockopt(accepted, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        close(accepted);
    }
    return count;
}

// The file is read by people too, so it must hold nothing that a terminal would obey.
static void check_record(int events)
{
    AUTO_BUFFER struct buffer text = {0};
    require(lseek(events, 0, SEEK_SET) == 0 && succeeds(descriptor_read(events, MAX_RECORD_BYTES, &text)));
    for (size_t index = 0; index < text.length; index++)
        require((unsigned char)text.bytes[index] >= ' ' || text.bytes[index] == '\n');
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n")) && rest;)
        require(*(line + strspn(line, " ")) == '{');
}

static void run_loop(const char *text, size_t length)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    AUTO_CLOSE int guest = ends[0], events = launch.events = memfd_create("events", MFD_CLOEXEC);
    send_script(guest, text, length);
    AUTO_MACHINE struct machine machine = NO_MACHINE;
    machine.mux = ends[1];
    AUTO_OUTCOME struct outcome outcome = {0};
    AUTO_RECORD_FILE struct record_file record = {0};
    require(succeeds(record_file_open(&launch, &outcome, &record)));
    if (succeeds(session_run(&machine, json_object(), &egress, &record)))
        require(outcome.status >= 0 && outcome.status <= UINT8_MAX);
    require(!outcome.is_recorded || outcome.has_ended);
    check_record(events);
}

void fuzz_one(char *text, size_t length)
{
    if (!egress.services.count)
        set_up();
    int descriptors = fuzz_count_descriptors();
    run_loop(text, length);
    take_connections(listeners[0]);
    require(!take_connections(listeners[1]));
    require(fuzz_count_descriptors() == descriptors);
}
