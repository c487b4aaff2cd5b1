// All that the page shows for one filter. Its shape is View in page/types.js, and its size has a bound.
// page/saved.js does the same for a page that has no server.
#pragma once

#include "web/feed.h"
#include "web/filter.h"

cJSON *view_make(struct feed *feed, const struct web_filter *filter);
