// The JMS suite through Open MQ's stock client for `jakarta.jms`.

import { testThroughOpenMqClient } from "./openmq-suite.ts";

testThroughOpenMqClient("jakarta");
