#include "support.h"

#include <sys/mman.h>

void give_up(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_text(const char *file, int line, const char *actual, const char *expected, bool whole)
{
    if (!actual || !(whole ? text_equal(actual, expected) : strstr(actual, expected) != NULL))
        give_up(file, line, "got      %s\n%s %s", actual ? actual : "NULL", whole ? "expected" : "lacking ",
                expected);
}

uint32_t random_below(uint32_t bound)
{
    static unsigned short state[3] = {1, 2, 3};
    return (uint32_t)nrand48(state) % bound;
}

char *with_double_quotes(const char *text)
{
    char *json = copy_string(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json;
}

char *repeated(const char *piece, size_t times)
{
    struct buffer text = {0};
    while (times--)
        buffer_add_string(&text, piece);
    return buffer_take(&text);
}

cJSON *parsed(const char *text)
{
    AUTO_FREE char *json = with_double_quotes(text);
    cJSON *value = cJSON_ParseWithOpts(json, NULL, true);
    expect(value, "not JSON: %s", json);
    return value;
}

static int displaced = -1;

void capture_begin(FILE *stream)
{
    fflush(stream);
    displaced = dup(fileno(stream));
    AUTO_CLOSE int memory = memfd_create("captured", MFD_CLOEXEC);
    assert_true(dup2(memory, fileno(stream)) >= 0);
}

char *capture_end(FILE *stream)
{
    fflush(stream);
    AUTO_CLOSE int memory = dup(fileno(stream));
    dup2(displaced, fileno(stream));
    close_descriptor(&displaced);
    struct buffer text = {0};
    lseek(memory, 0, SEEK_SET);
    expect_success(descriptor_read(memory, SIZE_MAX, &text));
    return buffer_take(&text);
}
