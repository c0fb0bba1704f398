openapi: 3.0.3
info:
  title: Sluice
  version: "1"
  description: >-
    A durable, fair queue in front of LLM providers. An edge without keys takes every caller for the admin.
    Replies may gain fields; none is taken away.
servers: [{url: /}]
security: [{key: []}, {keyHeader: []}]
tags:
  - {name: calls, description: "The providers' own routes, held open until the answer."}
  - {name: jobs, description: "Calls that are stored, so that nobody need wait."}
  - {name: batches, description: "OpenAI's files and batches."}
  - {name: usage, description: "The ledger."}
  - {name: admin, description: "For the admin key alone."}
paths:
  /v1/chat/completions:
    post:
      operationId: createChatCompletion
      tags: [calls]
      summary: OpenAI's Chat Completions
      parameters: &jobHeaders
        - $ref: "#/components/parameters/TenantHeader"
        - $ref: "#/components/parameters/PriorityHeader"
        - $ref: "#/components/parameters/FeatureHeader"
        - $ref: "#/components/parameters/MaxWaitHeader"
        - $ref: "#/components/parameters/ExpiresInHeader"
        - $ref: "#/components/parameters/FallbackHeader"
        - $ref: "#/components/parameters/SessionHeader"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: &call {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}}
      responses: &answers
        "200": {$ref: "#/components/responses/Answer"}
        default: &error {$ref: "#/components/responses/Error"}
  /v1/completions:
    post: {operationId: createCompletion, tags: [calls], summary: "OpenAI's Completions", parameters: *jobHeaders, requestBody: *call, responses: *answers}
  /v1/embeddings:
    post: {operationId: createEmbedding, tags: [calls], summary: "OpenAI's Embeddings", parameters: *jobHeaders, requestBody: *call, responses: *answers}
  /v1/responses:
    post: {operationId: createResponse, tags: [calls], summary: "OpenAI's Responses", parameters: *jobHeaders, requestBody: *call, responses: *answers}
  /v1/messages:
    post: {operationId: createMessage, tags: [calls], summary: "Anthropic's Messages", parameters: *jobHeaders, requestBody: *call, responses: *answers}
  /v1/messages/count_tokens:
    post:
      operationId: countTokens
      tags: [calls]
      summary: Count a message's tokens, without queuing
      requestBody: *call
      responses: &count
        "200": {description: The count., content: {application/json: {schema: {$ref: "#/components/schemas/TokenCount"}}}}
        default: *error
  /v1/responses/input_tokens:
    post: {operationId: countInputTokens, tags: [calls], summary: "Count a response's input tokens, without queuing", requestBody: *call, responses: *count}
  /v1/responses/compact:
    post: {operationId: compactResponse, tags: [calls], summary: Have a conversation compacted, parameters: *jobHeaders, requestBody: *call, responses: *answers}
  /v1/responses/{id}:
    parameters: &responseID [{name: id, in: path, required: true, description: "One of the tenant's stored responses. The query is passed on.", schema: {type: string}}]
    get:
      operationId: getResponse
      tags: [calls]
      summary: Read a stored response, at the account that holds it
      responses: &stored
        "200": {description: The provider's answer., content: {application/json: {schema: {type: object, additionalProperties: true}}}}
        default: *error
    delete: {operationId: deleteResponse, tags: [calls], summary: Delete a stored response, responses: *stored}
  /v1/responses/{id}/input_items:
    parameters: *responseID
    get: {operationId: listInputItems, tags: [calls], summary: List a stored response's input, responses: *stored}
  /v1/models:
    get:
      operationId: listModels
      tags: [calls]
      summary: List the model names that are served
      responses:
        "200": {description: The models., content: {application/json: {schema: {$ref: "#/components/schemas/ModelList"}}}}
        default: *error
  /v1/models/{model}:
    get:
      operationId: getModel
      tags: [calls]
      summary: Check that a model name is served
      parameters: [{name: model, in: path, required: true, description: It may hold slashes., schema: {type: string}}]
      responses:
        "200": {description: The model., content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}}
        default: *error

  /v1/jobs:
    post:
      operationId: submitJob
      tags: [jobs]
      summary: Submit a job
      parameters: *jobHeaders
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}}
      responses: &accepted
        "202": {description: "The job is stored. This reply alone has its token.", content: &job {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: *error
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List jobs, newest first, without their answers
      description: A page can be short or empty although has_more is true. Go on from its last_id.
      parameters:
        - &status {name: status, in: query, schema: {$ref: "#/components/schemas/JobStatus"}}
        - &tenant {name: tenant, in: query, description: "One tenant, for a key that may name any.", schema: {type: string}}
        - &feature {name: feature, in: query, schema: {type: string}}
        - &priority {name: priority, in: query, schema: {type: string}}
        - &provider {name: provider, in: query, description: "A provider, or @ and a pool.", schema: {type: string}}
        - &createdAfter {name: created_after, in: query, schema: {$ref: "#/components/schemas/TimeOrDate"}}
        - &createdBefore {name: created_before, in: query, schema: {$ref: "#/components/schemas/TimeOrDate"}}
        - &limit {name: limit, in: query, description: More than 1000 counts as 1000., schema: {type: integer, minimum: 1, default: 100}}
        - &after {name: after, in: query, description: The last_id of the page before., schema: {type: string}}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/JobList"}}}}
        default: *error
  /v1/jobs/cancel:
    post:
      operationId: cancelJobs
      tags: [jobs]
      summary: Cancel every unfinished job that matches
      parameters: &bulk
        - *status
        - *tenant
        - *feature
        - *priority
        - *provider
        - *createdAfter
        - *createdBefore
        - {name: dry_run, in: query, description: Only count., schema: {type: boolean, default: false}}
        - {name: as_of, in: query, description: "From a dry run's answer. It leaves out the jobs that did not match then.", schema: {type: string}}
      responses: &matched
        "200": {description: It is done., content: {application/json: {schema: {$ref: "#/components/schemas/Matched"}}}}
        default: *error
  /v1/jobs/retry:
    post: {operationId: retryJobs, tags: [jobs], summary: "Retry every job that matches and has no retry yet; the status defaults to failed", parameters: *bulk, responses: *matched}
  /v1/jobs/{id}:
    parameters: &byID [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getJob
      tags: [jobs]
      summary: Read a job
      security: &tokenOrKey [{key: []}, {keyHeader: []}, {jobToken: []}]
      responses: &oneJob
        "200": {description: The job., content: *job}
        default: *error
    delete: {operationId: eraseJob, tags: [jobs], summary: "Erase a job's prompt and answer, cancelling it if need be", responses: *oneJob}
  /v1/jobs/{id}/result:
    parameters: *byID
    get:
      operationId: getResult
      tags: [jobs]
      summary: Read the provider's status and body alone
      security: *tokenOrKey
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {description: The job has not ended., content: *job}
        "410": {description: "The job ended with no answer, or it was erased.", content: &errorBody {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
        default: *error
  /v1/jobs/{id}/wait:
    parameters: *byID
    get:
      operationId: waitForJob
      tags: [jobs]
      summary: Wait until a job reaches a topic, or ends
      security: *tokenOrKey
      parameters:
        - {name: topic, in: query, schema: {type: string, enum: [AI_READY, CORE_READY], default: AI_READY}}
        - &timeout {name: timeout, in: query, description: Seconds. More than 300 counts as 300., schema: {type: number, minimum: 0, default: 25}}
      responses:
        "200": {description: "It was reached, now or earlier.", content: {application/json: {schema: {$ref: "#/components/schemas/Signal"}}}}
        "204": {description: The time is up. Ask again.}
        default: *error
  /v1/jobs/{id}/stream:
    parameters: *byID
    get:
      operationId: streamJob
      tags: [jobs]
      summary: Read the events of a job whose body asks for a stream
      security: *tokenOrKey
      parameters: [{name: Last-Event-ID, in: header, description: Resume after this event., schema: {type: string}}]
      responses:
        "200": {description: "The events, each with an id.", content: {text/event-stream: {schema: {type: string}}}}
        "204": {description: Last-Event-ID names the last event.}
        default: *error
  /v1/jobs/{id}/inputs/{name}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
      - {name: name, in: path, required: true, schema: {type: string}}
    put:
      operationId: putInput
      tags: [jobs]
      summary: Store a declared input
      security: *tokenOrKey
      requestBody: {content: &text {text/plain: {schema: {type: string}}}}
      responses:
        "200": {description: It is stored., content: {application/json: {schema: {$ref: "#/components/schemas/InputsMissing"}}}}
        "409": {description: "Another text is stored, or the job has ended.", content: *errorBody}
        default: *error
    get:
      operationId: getInput
      tags: [jobs]
      summary: Read an input
      security: *tokenOrKey
      responses:
        "200": {description: Its text., content: *text}
        default: *error
  /v1/jobs/{id}/cancel:
    parameters: *byID
    post: {operationId: cancelJob, tags: [jobs], summary: "Cancel a job; one that has ended stays as it is", responses: *oneJob}
  /v1/jobs/{id}/retry:
    parameters: *byID
    post: {operationId: retryJob, tags: [jobs], summary: "Run a failed, expired or cancelled job again, as a new job", responses: *accepted}
  /v1/events:
    get:
      operationId: listEvents
      tags: [jobs]
      summary: Read finished jobs in order, waiting when there are none
      parameters:
        - {name: after, in: query, description: The next of the page before., schema: {type: string}}
        - *tenant
        - *limit
        - *timeout
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}}
        default: *error

  /v1/files:
    post:
      operationId: uploadFile
      tags: [batches]
      summary: Upload a batch's lines
      parameters: [{$ref: "#/components/parameters/TenantHeader"}]
      requestBody: {required: true, content: {multipart/form-data: {schema: {$ref: "#/components/schemas/Upload"}}}}
      responses: &oneFile
        "200": {description: The file., content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}}
        default: *error
    get:
      operationId: listFiles
      tags: [batches]
      summary: List files
      parameters:
        - {name: purpose, in: query, schema: {type: string}}
        - {name: order, in: query, schema: {type: string, enum: [asc, desc], default: desc}}
        - {name: limit, in: query, description: More than 10000 counts as 10000., schema: {type: integer, minimum: 1, default: 10000}}
        - *after
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/FileList"}}}}
        default: *error
  /v1/files/{id}:
    parameters: *byID
    get: {operationId: getFile, tags: [batches], summary: Describe a file, responses: *oneFile}
    delete:
      operationId: deleteFile
      tags: [batches]
      summary: Delete a file
      responses:
        "200": {description: It is gone., content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}}
        default: *error
  /v1/files/{id}/content:
    parameters: *byID
    get:
      operationId: getFileContent
      tags: [batches]
      summary: Download a file
      responses:
        "200": {description: Its bytes., content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: *error
  /v1/batches:
    post:
      operationId: createBatch
      tags: [batches]
      summary: Run a file's lines as jobs, by default at the lowest priority
      parameters:
        - $ref: "#/components/parameters/TenantHeader"
        - $ref: "#/components/parameters/PriorityHeader"
        - $ref: "#/components/parameters/FeatureHeader"
        - $ref: "#/components/parameters/ExpiresInHeader"
        - $ref: "#/components/parameters/FallbackHeader"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BatchRequest"}}}}
      responses: &oneBatch
        "200": {description: The batch., content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        default: *error
    get:
      operationId: listBatches
      tags: [batches]
      summary: List batches, newest first
      parameters:
        - {name: limit, in: query, description: More than 100 counts as 100., schema: {type: integer, minimum: 1, default: 20}}
        - *after
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/BatchList"}}}}
        default: *error
  /v1/batches/{id}:
    parameters: *byID
    get: {operationId: getBatch, tags: [batches], summary: Read a batch, responses: *oneBatch}
  /v1/batches/{id}/cancel:
    parameters: *byID
    post: {operationId: cancelBatch, tags: [batches], summary: Cancel a batch, responses: *oneBatch}

  /v1/usage:
    get:
      operationId: getUsage
      tags: [usage]
      summary: Report usage and cost
      parameters:
        - name: group_by
          in: query
          description: With none, the report is one row of totals.
          explode: false
          schema: {type: array, items: {$ref: "#/components/schemas/UsageGroup"}}
        - {name: from, in: query, schema: {$ref: "#/components/schemas/TimeOrDate"}}
        - {name: to, in: query, description: Exclusive., schema: {$ref: "#/components/schemas/TimeOrDate"}}
        - *tenant
        - {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {$ref: "#/components/schemas/UsageReport"}}, text/csv: {schema: {type: string}}}
        default: *error
  /v1/calls:
    get:
      operationId: listCalls
      tags: [usage]
      summary: List the records of ended calls, held or kept, newest first
      description: A page can be short or empty although has_more is true. Go on from its last_id.
      parameters: [*status, *tenant, *feature, *priority, *provider, *createdAfter, *createdBefore, *limit, *after]
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/CallList"}}}}
        default: *error
  /v1/calls/{id}:
    get:
      operationId: getCall
      tags: [usage]
      summary: Read the record of an ended call, with its steps
      parameters: [{name: id, in: path, required: true, description: The call's X-Sluice-Job-Id., schema: {type: string}}]
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/CallRecord"}}}}
        default: *error
  /v1/tenants:
    get:
      operationId: listTenants
      tags: [admin]
      summary: List the tenants that have usage, a queued job, a key, or a plan or terms of their own, by name
      parameters: [{name: prefix, in: query, description: Only names that start with it., schema: {type: string}}, *limit, *after]
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/TenantList"}}}}
        default: *error
  /v1/tenants/{tenant}:
    parameters: [{name: tenant, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getTenant
      tags: [usage]
      summary: Read a tenant's plan, budget and spending
      responses: &oneTenant
        "200": {description: The tenant., content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}}
        default: *error
    put:
      operationId: setPlan
      tags: [admin]
      summary: Put a tenant on a plan, or give it a budget or limits of its own
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/PlanChange"}}}}
      responses: *oneTenant

  /v1/status:
    get:
      operationId: getStatus
      tags: [admin]
      summary: Read the queues, quotas, health, pauses and processes
      responses:
        "200": {description: The status., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: *error
  /v1/prices:
    get:
      operationId: getPrices
      tags: [admin]
      summary: Read what each configured model costs, and where that figure comes from
      parameters:
        - {name: model, in: query, description: "Only the targets of this name, as a client would send it.", schema: {type: string}}
      responses:
        "200": {description: The prices., content: {application/json: {schema: {$ref: "#/components/schemas/Prices"}}}}
        default: *error
  /v1/limits:
    put:
      operationId: setLimits
      tags: [admin]
      summary: Override a quota's limits
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/LimitsChange"}}}}
      responses:
        "200": {description: The quota., content: {application/json: {schema: {$ref: "#/components/schemas/QuotaStatus"}}}}
        default: *error
  /v1/pause:
    post:
      operationId: pause
      tags: [admin]
      summary: Hold back the jobs that match; an empty pause holds back all
      requestBody: &pause {content: {application/json: {schema: {$ref: "#/components/schemas/Pause"}}}}
      responses: &pauses
        "200": {description: The pauses in force., content: {application/json: {schema: {$ref: "#/components/schemas/Pauses"}}}}
        default: *error
  /v1/resume:
    post: {operationId: resume, tags: [admin], summary: "Lift a pause; an empty one lifts all", requestBody: *pause, responses: *pauses}
  /v1/probe:
    post:
      operationId: probe
      tags: [admin]
      summary: Try a provider whose last call failed, with one small call
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Probe"}}}}
      responses:
        "200": {description: What the call showed., content: {application/json: {schema: {$ref: "#/components/schemas/Probed"}}}}
        default: *error
  /v1/keys:
    get:
      operationId: listKeys
      tags: [admin]
      summary: List the keys made at run time, without their secrets
      responses:
        "200": {description: The keys., content: {application/json: {schema: {$ref: "#/components/schemas/KeyList"}}}}
        default: *error
    post:
      operationId: createKey
      tags: [admin]
      summary: Make a key
      requestBody: {required: true, content: &key {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
      responses:
        "201": {description: "The key, with the secret that is never shown again.", content: *key}
        default: *error
  /v1/keys/{id}:
    parameters: *byID
    delete:
      operationId: revokeKey
      tags: [admin]
      summary: Revoke a key
      responses:
        "200": {description: The revoked key., content: *key}
        default: *error
