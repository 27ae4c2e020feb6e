# The broker that the JMS suite runs against. Each test makes up names under one of these patterns.

# Off, so that a name outside the patterns is an unknown destination.
autoCreate: { queues: false, topics: false }

destinations:
  - { name: "plain.>" }
  - { name: "three-attempts.*", maxAttempts: 3 }
  - { name: "drop-dead.*", maxAttempts: 1, keepDead: false }
  - { name: "keep-expired.*", keepExpired: true }
  - { name: "slow-retry.*", redeliveryDelay: 200ms, redeliveryMultiplier: 2 }
  - { name: "deadline.*", ackDeadline: 300ms }
  - { name: "skip-failed.*", maxAttempts: 3, whenUnitFails: skip }
  - { name: "one-unit.*", unitOfOrder: everything }
  - { name: "unit-prefetch.*", unitPrefetch: 3 }
  - { name: "reject-newest.*", maxMessages: 3 }
  - { name: "flow-control.*", maxMessages: 3, whenFull: flow-control }
  - { name: "remove-oldest.*", maxMessages: 3, whenFull: remove-oldest }
  - { name: "remove-low-priority.*", maxMessages: 3, whenFull: remove-low-priority }
  - { name: "small-messages.*", maxMessageSize: 4KiB }
  - { name: "one-producer.*", maxProducers: 1 }
  - { name: "/queue/one-backup.*", maxActiveConsumers: 1, maxBackupConsumers: 1 }
  - { name: "two-unsettled.*", consumerFlowLimit: 2 }
  - { name: "unique-ids.*", detectDuplicatesById: true }
  - { name: "overridden.*", overridePriority: 8, overridePersistent: false, overrideTimeToLive: 1h }
  - { name: "no-production.*", paused: [production] }
  - { name: "no-consumption.*", paused: [consumption] }

profiles:
  - { name: unrestricted, hosts: [unrestricted], clientIdPolicy: unrestricted }
  - { name: sharable, hosts: [sharable], clientIdPolicy: unrestricted, subscriptionSharing: sharable }
  - { name: named-unit, hosts: [named-unit], unitOfOrder: ledger }
  - { name: session-units, hosts: [session-units], unitOfOrder: .System }
