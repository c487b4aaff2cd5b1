// The page as one document, with its style and scripts inside it.
#pragma once

#include "base/buffer.h"

// `saved` is the JSON that the page shows in place of asking a server, or NULL.
void page_write(struct buffer *html, const char *saved);
// The Content-Security-Policy that lets only this page's own parts run. Returns a string to free.
char *page_policy(bool is_served);
// Reads the whole feed, and prints the page with it inside.
int page_print_report(void);
