// printf costs over a thousand instructions before it writes a byte, and compiling a policy or logging an
// event is mostly short strings. So plain strings and whole numbers are done here, and all else is left to
// the C library.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

void buffer_add_number(struct buffer *buffer, uint64_t number)
{
    char digits[20], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    buffer_add(buffer, first, (size_t)(end - first));
}

// `at` follows a "%". Returns what follows the conversion, or NULL if it is not a plain one.
static const char *add_conversion(struct buffer *buffer, const char *at, va_list *arguments)
{
    bool is_cut = at[0] == '.' && at[1] == '*' && at[2] == 's';
    if (*at == 's' || is_cut) {
        int most = is_cut ? va_arg(*arguments, int) : -1;
        const char *text = va_arg(*arguments, const char *);
        if (!text)
            return NULL;
        buffer_add(buffer, text, most < 0 ? strlen(text) : strnlen(text, (size_t)most));
        return at + (is_cut ? 3 : 1);
    }
    if (*at == 'd' || *at == 'u') {
        long long number = *at == 'd' ? (long long)va_arg(*arguments, int) : va_arg(*arguments, unsigned);
        buffer_add(buffer, "-", number < 0);
        buffer_add_number(buffer, (uint64_t)llabs(number));
        return at + 1;
    }
    if (at[0] != 'l' || at[1] != 'u')
        return NULL;
    buffer_add_number(buffer, va_arg(*arguments, unsigned long));
    return at + 2;
}

static bool add_if_plain(struct buffer *buffer, const char *format, va_list *arguments)
{
    while (format) {
        const char *end = format;
        while (*end && *end != '%')
            end++;
        if (end > format)
            buffer_add(buffer, format, (size_t)(end - format));
        if (!*end)
            return true;
        format = add_conversion(buffer, end + 1, arguments);
    }
    return false;
}

// Into a new buffer, since an argument may lie in the one that it is meant for.
static struct buffer formatted(const char *format, va_list arguments)
{
    struct buffer text = {0};
    va_list again;
    va_copy(again, arguments);
    bool is_plain = add_if_plain(&text, format, &again);
    va_end(again);
    if (!is_plain) {
        free(text.bytes);
        int length = vasprintf(&text.bytes, format, arguments);
        text = (struct buffer){must(length < 0 ? NULL : text.bytes), (size_t)length, (size_t)length + 1};
    }
    return text;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct buffer text = formatted(format, arguments);
    va_end(arguments);
    buffer_add(buffer, text.bytes, text.length);
    free(text.bytes);
}

char *format_string(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct buffer text = formatted(format, arguments);
    va_end(arguments);
    return buffer_take(&text);
}
