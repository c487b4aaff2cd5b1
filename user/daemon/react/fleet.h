// The daemon as a member of a fleet. It runs picket-fleet, and judges what that brings.
#pragma once

// Checks the settings and the credentials, if the host is in a fleet. It changes nothing.
int fleet_prepare(void);
// Once the sandboxes are adopted.
int fleet_start(void);
