package natscluster

import "github.com/sluice-llm/sluice/internal/lab/testbed"

// Binary returns the path of nats-server, at the version in go.mod.
var Binary = testbed.Program("NATS_SERVER_BINARY", "github.com/nats-io/nats-server/v2", false)
