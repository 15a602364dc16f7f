/* systemd's readiness and watchdog protocol. Does nothing outside a unit that asks for it. */
#pragma once

void systemd_notify(const char *state);
