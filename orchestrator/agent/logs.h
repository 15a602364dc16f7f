/* The logs of a service that runs for months: limited in rate, and text or JSON. */
#pragma once

void agent_logs_use(bool json);
