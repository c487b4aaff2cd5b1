// What things are called on the NATS server. packaging/nats/*.conf grants rights by these names.
#pragma once

// Key-value buckets. The second has a key for each host, which only that host can write.
#define POLICY_BUCKET "picket-policy"
#define HOSTS_BUCKET "picket-hosts"
#define BUCKET_STREAM(bucket) "KV_" bucket
#define BUCKET_PREFIX(bucket) "$KV." bucket "."
#define BUNDLE_KEY "bundle"
#define BUNDLE_SUBJECT BUCKET_PREFIX(POLICY_BUCKET) BUNDLE_KEY

// The server repeats each value that it has stored in the policy bucket here, followed by the key.
#define POLICY_UPDATE_PREFIX "picket.policy."

#define EVENTS_STREAM "picket-events"
// Followed by the host's name.
#define EVENTS_PREFIX "picket.events."
// The shortest that the stream can be told to keep events.
#define EVENTS_LEAST_DAYS 1
