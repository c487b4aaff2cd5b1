#include "report/junit.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

// XML cannot hold most control characters, nor U+FFFE and U+FFFF, even as references.
static void add_line(struct buffer *xml, const char *line, size_t length)
{
    AUTO_FREE char *raw = must(strndup(line, length));
    AUTO_FREE char *shown = text_for_terminal(raw);
    for (const char *at = shown; *at; at++) {
        if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            buffer_format(xml, "\\xef\\xbf\\x%02x", (unsigned char)at[2]);
            at += 2;
        } else if (strchr("<>&\"", *at)) {
            buffer_format(xml, "&#%d;", *at);
        } else {
            buffer_add_byte(xml, *at);
        }
    }
}

static void add_text(struct buffer *xml, const char *text, bool is_attribute)
{
    while (text && *text) {
        size_t length = strcspn(text, "\t\n");
        add_line(xml, text, length);
        text += length;
        // A parser turns either into a space in an attribute.
        if (*text)
            buffer_format(xml, is_attribute ? "&#%d;" : "%c", *text++);
    }
}

static void add_attribute(struct buffer *xml, const char *name, const char *value)
{
    buffer_format(xml, " %s=\"", name);
    add_text(xml, value, true);
    buffer_add_byte(xml, '"');
}

// Ends a start tag that is still open.
static void add_content(struct buffer *xml, const char *element, const char *text)
{
    buffer_add_byte(xml, '>');
    add_text(xml, text, false);
    buffer_format(xml, "</%s>\n", element);
}

void junit_add(struct junit *report, const struct junit_case *item)
{
    struct buffer *xml = &report->cases;
    report->counts[item->result]++;
    report->seconds += item->seconds;
    buffer_add_string(xml, "    <testcase");
    add_attribute(xml, "classname", report->suite);
    add_attribute(xml, "name", item->name);
    buffer_format(xml, " time=\"%.3f\">\n", item->seconds);
    if (item->result != JUNIT_PASSED) {
        const char *element = item->result == JUNIT_FAILED ? "failure" : "error";
        buffer_format(xml, "      <%s", element);
        add_attribute(xml, "message", item->message);
        add_content(xml, element, item->details);
    }
    if (item->output && *item->output) {
        buffer_add_string(xml, "      <system-out");
        add_content(xml, "system-out", item->output);
    }
    buffer_add_string(xml, "    </testcase>\n");
}

void junit_add_property(struct junit *report, const char *name, const char *value)
{
    buffer_add_string(&report->properties, "      <property");
    add_attribute(&report->properties, "name", name);
    add_attribute(&report->properties, "value", value);
    buffer_add_string(&report->properties, "/>\n");
}

char *junit_text(const struct junit *report)
{
    const size_t *counts = report->counts;
    AUTO_FREE char *totals = format_string("tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"",
                                           counts[JUNIT_PASSED] + counts[JUNIT_FAILED] + counts[JUNIT_ERROR],
                                           counts[JUNIT_FAILED], counts[JUNIT_ERROR], report->seconds);
    struct buffer xml = {0};
    buffer_format(&xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite", totals);
    add_attribute(&xml, "name", report->suite);
    buffer_format(&xml, " %s>\n", totals);
    if (report->properties.length)
        buffer_format(&xml, "    <properties>\n%s    </properties>\n", report->properties.bytes);
    buffer_format(&xml, "%s  </testsuite>\n</testsuites>\n", buffer_text(&report->cases));
    return buffer_take(&xml);
}

void junit_free(struct junit *report)
{
    buffer_free(&report->properties);
    buffer_free(&report->cases);
}

int junit_open(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    return file < 0 ? fail_errno("cannot write the JUnit report to %s", path) : file;
}

int junit_write(const struct junit *report, int descriptor, const char *path)
{
    AUTO_FREE char *xml = junit_text(report);
    int result = descriptor_write(descriptor, xml, strlen(xml));
    return result < 0 ? fail(-result, "%s: %s", path, error_message()) : 0;
}
