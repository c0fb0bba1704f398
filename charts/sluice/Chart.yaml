apiVersion: v2
name: sluice
description: A durable, fair queue in front of LLM providers
type: application
version: 0.1.0
appVersion: 0.1.0
# The edge's preStop hook is the kubelet's own sleep, since the image has no shell.
kubeVersion: ">=1.30.0-0"
keywords: [llm, queue, gateway, nats]
