#include "verify/matrix_case.h"

const case_suite vector_suites[] = {{0}};
