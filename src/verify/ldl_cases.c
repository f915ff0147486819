#include "verify/matrix_case.h"

const case_suite ldl_suites[] = {{0}};
