/* The child that makes one file of a stretch of history. daemon/control.h has its request. */
#pragma once

#include "daemon/control.h"

#define EXTRACT_SECONDS 60

int extract_main(void);
