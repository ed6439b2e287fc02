#ifndef CPUKERN_H
#define CPUKERN_H

// Generated from src/capi by `make headers`. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#endif  /* CPUKERN_H */
