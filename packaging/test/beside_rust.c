#include <cpukern.h>

bool other_catches_a_panic(void);

int main(void) { return !(other_catches_a_panic() && cpukern_set_num_threads(-1) == CPUKERN_ERR_INVALID_ARGUMENT); }
