/* A plugin whose open() says on the descriptor $OPENING that it has begun, and then holds a lock of
 * its own for a while. With $FORK_IN_OPEN it forks there, and both processes go on. */
#include <opyard/plugin.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  pthread_mutex_lock(&own_lock);
  const char* opening = getenv("OPENING");
  if (opening && write((int)strtol(opening, NULL, 10), "x", 1) == 1) poll(NULL, 0, 300);
  pthread_mutex_unlock(&own_lock);
  if (getenv("FORK_IN_OPEN") && fork() == 0) alarm(60);
  return host->define(library, OY_DESCRIBE(oy_definition, .schema = "slow::f() -> int"), NULL);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "slow", .open = open_plugin};
  return &plugin;
}
