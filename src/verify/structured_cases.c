#include "verify/matrix_case.h"

const case_suite structured_suites[] = {{0}};
