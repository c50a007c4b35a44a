#pragma once

// The whole C++ SDK. Link Grove::client.

#include "grove/client/action.h"
#include "grove/client/action_harness.h"
#include "grove/client/connection.h"
#include "grove/client/controller.h"
#include "grove/client/executor.h"
#include "grove/client/feeder.h"
#include "grove/client/value.h"
