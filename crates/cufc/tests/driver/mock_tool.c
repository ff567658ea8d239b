/* Stands in for the library by which a profiler listens to NVTX. It prints the calls that it gets. */
#include <stddef.h>
#include <stdio.h>

struct event { short version, size; int category, color_type, color, payload[4], message_type; const char *message; };
struct callbacks { size_t size; int (*module_table)(int module, void ****table, unsigned *size); };

static long show(const char *what, const struct event *event) {
  printf("%s %s %x\n", what, event->message, event->color_type ? event->color : 0);
  return 40;
}

static void mark(const struct event *event) { show("mark", event); }
static long start(const struct event *event) { return show("start", event); }
static void end(long range) { printf("end %ld\n", range); }
static int push(const struct event *event) { return show("push", event); }
static int pop(void) { return puts("pop"); }
static void name(unsigned number, const char *text) { printf("name %u %s\n", number, text); }

/* A domain's handle and a string's are both text here. */
static const char *create(const char *text) { return printf("create %s\n", text), "[domain]"; }
static const char *enrol(const char *domain, const char *text) { return printf("%s register %s\n", domain, text), "[string]"; }
static void end_in(const char *domain, long range) { printf("%s end %ld\n", domain, range); }
static void name_in(const char *domain, unsigned number, const char *text) { printf("%s name %u %s\n", domain, number, text); }
static void initialise(void) { puts("initialise"); }

static int fill(const struct callbacks *callbacks, int module, void *functions[16]) {
  void ***table;
  unsigned size;
  if (!callbacks->module_table(module, &table, &size) || size != 16 || table[0] || table[size]) return 0;
  for (unsigned number = 1; number < size; number++) *table[number] = functions[number];
  return 1;
}

int InitializeInjectionNvtx2(const struct callbacks *(*export_table)(unsigned)) {
  void *core[16] = {[1] = mark, [4] = start, [7] = end, [8] = push, [11] = pop, [12] = name, [14] = name};
  void *domains[16] = {0, show, show, end_in, show, puts, [8] = name_in, [10] = enrol, [12] = create, [14] = puts, initialise};
  return fill(export_table(1), 1, core) && fill(export_table(1), 5, domains);
}
