// The JMS suite through Open MQ's stock client for `javax.jms`.

import { testThroughOpenMqClient } from "./openmq-suite.ts";

testThroughOpenMqClient("javax");
