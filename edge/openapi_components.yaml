# This continues openapi.yaml.
components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: "A key. Where a job's token is taken, it may stand here too."}
    keyHeader: {type: apiKey, in: header, name: x-api-key}
    jobToken: {type: apiKey, in: query, name: token, description: "The token of the job in the path."}

  parameters:
    TenantHeader: {name: X-Sluice-Tenant, in: header, description: "The tenant, where the key may name one. Up to 128 bytes. On any other route it narrows what is seen.", schema: {type: string}}
    PriorityHeader: {name: X-Sluice-Priority, in: header, description: "A priority's name, up to the key's maximum.", schema: {type: string}}
    FeatureHeader: {name: X-Sluice-Feature, in: header, description: A label for usage reports. Up to 128 bytes., schema: {type: string}}
    MaxWaitHeader: {name: X-Sluice-Max-Wait, in: header, description: "Seconds in a queue, after which the job goes to its next target or expires.", schema: {type: number, minimum: 0}}
    ExpiresInHeader: {name: X-Sluice-Expires-In, in: header, description: Seconds after which an unfinished job expires., schema: {type: number, minimum: 0}}
    FallbackHeader: {name: X-Sluice-Fallback, in: header, description: Use the first target only., schema: {type: string, enum: [none]}}
    SessionHeader: {name: X-Sluice-Session, in: header, description: "Names a conversation, whose turns a pool keeps on one member.", schema: {type: string}}
    IdempotencyKey: {name: Idempotency-Key, in: header, description: "The same tenant, key and body give the same job.", schema: {type: string}}

  responses:
    Answer:
      description: The provider's answer, in the form of the route's API. A stream that is slow to start has only the job's id.
      headers:
        X-Sluice-Job-Id: {required: true, schema: {type: string}}
        X-Sluice-Provider: {schema: {type: string}}
        X-Sluice-Model: {schema: {type: string}}
        X-Sluice-Attempts: {schema: {type: integer}}
        X-Sluice-Queue-Ms: {schema: {type: integer}}
        X-Sluice-Dropped: {description: "What the provider was not sent, comma-separated.", schema: {type: string}}
      content:
        application/json: {schema: {type: object, additionalProperties: true}}
        text/event-stream: {schema: {type: string}}
    Error:
      description: An error of Sluice's. A provider's own is passed on with its status and body.
      headers:
        Retry-After: {description: "Seconds, with 429 and 503.", schema: {type: string}}
        X-Should-Retry: {description: It is false where another try would not help., schema: {type: string}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Error:
      type: object
      required: [error]
      properties:
        type: {type: string, enum: [error], description: "Only on Anthropic's routes."}
        error:
          type: object
          required: [message]
          properties:
            code: {type: string, nullable: true, description: Stable. docs/errors.md lists them all.}
            message: &string {type: string}
            type: *string
            param: {type: string, nullable: true, description: The field or header at fault.}
    TimeOrDate: {type: string, description: "An RFC 3339 time, or a date in UTC.", example: "2026-01-02"}

    Call:
      type: object
      description: A request in the form of the route's API. Fields that Sluice does not know are passed on.
      required: [model]
      additionalProperties: true
      properties: {model: *string, stream: &boolean {type: boolean}}
    TokenCount: {type: object, required: [input_tokens], additionalProperties: true, properties: {input_tokens: &integer {type: integer, format: int64}}}
    Model:
      type: object
      description: It has OpenAI's fields and Anthropic's.
      required: [id, object, type]
      properties:
        id: *string
        object: *string
        created: *integer
        owned_by: *string
        type: *string
        display_name: *string
        created_at: &time {type: string, format: date-time}
        lifecycle: *string
        capabilities: &unknown {nullable: true, description: "Always null, since a name can stand for several models."}
        line: *unknown
        max_input_tokens: *unknown
        max_tokens: *unknown
        deprecated_at: *unknown
        retires_at: *unknown
        shutdown_date: *unknown
    ModelList:
      type: object
      required: &pageFields [object, data, has_more, first_id, last_id]
      properties: {object: *string, data: {type: array, items: {$ref: "#/components/schemas/Model"}}, has_more: *boolean, first_id: &stringOrNull {type: string, nullable: true}, last_id: *stringOrNull}

    Submission:
      type: object
      required: [url, body]
      properties:
        url: {type: string, description: "The route of a call, with any query.", example: /v1/chat/completions}
        body: {$ref: "#/components/schemas/Call"}
        metadata: &metadata {type: object, additionalProperties: true, description: "The caller's own, up to 16 KiB."}
        inputs:
          description: "The job waits until each is stored. Every {{name}} in a string of the body then becomes its text."
          type: array
          maxItems: 64
          items: {type: string, pattern: "^[A-Za-z0-9_.-]{1,64}$"}
    JobStatus: {type: string, enum: [waiting, queued, running, succeeded, failed, cancelled, expired]}
    Job:
      type: object
      required: [id, object, status, url, tenant, priority, metadata, created_at, provider, model, attempts, response, error]
      properties:
        id: *string
        object: {type: string, enum: [job]}
        status: {$ref: "#/components/schemas/JobStatus"}
        url: *string
        tenant: *string
        feature: *string
        priority: *string
        metadata: *metadata
        tier: {type: string, description: "The service tier, such as `batch`. The standard one has none."}
        remote_batch: {type: string, description: "The provider's id of the batch that has, or had, the job's line. In a list only ended jobs have it."}
        batch_id: *string
        retry_of: *string
        retried_as: {type: string, description: The job that retrying this one has made.}
        created_at: *time
        expires_at: *time
        ended_at: *time
        provider: *string
        model: *string
        attempts: *integer
        missing_inputs: &strings {type: array, items: {type: string}}
        queue_position: {type: integer, description: On a queued job that is read by its id. 1 is next.}
        estimated_start: *time
        response:
          type: object
          nullable: true
          description: Null until the job ends, in lists, and once it is erased.
          required: [status_code, body]
          properties: {status_code: *integer, body: {description: "The provider's JSON, or its text as a string."}}
        error: {type: object, nullable: true, required: [code, message], properties: {code: *string, message: *string}}
        usage: {type: object, required: [input_tokens, output_tokens], properties: {input_tokens: *integer, output_tokens: *integer, cost_usd: &number {type: number, format: double}}}
        erased: *boolean
        token: {type: string, description: "It stands in for the key on this job's reads and inputs."}
    JobList: {type: object, required: [data, has_more], properties: {data: &jobs {type: array, items: {$ref: "#/components/schemas/Job"}}, has_more: *boolean, last_id: *string}}
    Events: {type: object, required: [data, next], properties: {data: *jobs, next: *string}}
    Signal:
      type: object
      required: [type, job_id, status, at]
      properties: {type: {type: string, enum: [AI_READY, CORE_READY]}, job_id: *string, status: {$ref: "#/components/schemas/JobStatus"}, at: *time}
    InputsMissing: {type: object, required: [missing], properties: {missing: *strings}}
    Matched: {type: object, required: [matched], properties: {matched: *integer, as_of: {type: string, description: Set by a dry run.}}}

    Upload:
      type: object
      required: [purpose, file]
      properties:
        purpose: {type: string, enum: [batch]}
        file: {type: string, format: binary, description: "JSON Lines, in OpenAI's batch form."}
        "expires_after[seconds]": {type: integer, minimum: 1}
    File:
      type: object
      description: Its times are Unix seconds.
      required: [id, object, bytes, created_at, expires_at, filename, purpose, status]
      properties: {id: *string, object: *string, bytes: *integer, created_at: *integer, expires_at: *integer, filename: *string, purpose: {type: string, enum: [batch, batch_output]}, status: *string}
    FileList:
      type: object
      required: *pageFields
      properties: {object: *string, data: {type: array, items: {$ref: "#/components/schemas/File"}}, has_more: *boolean, first_id: *stringOrNull, last_id: *stringOrNull}
    Deleted: {type: object, required: [id, object, deleted], properties: {id: *string, object: *string, deleted: *boolean}}
    BatchRequest:
      type: object
      required: [input_file_id, endpoint]
      properties:
        input_file_id: *string
        endpoint: {type: string, enum: [/v1/chat/completions, /v1/completions, /v1/embeddings, /v1/responses, /v1/responses/compact, /v1/messages]}
        completion_window: {type: string, description: "It is accepted, but only expiry ends a batch early."}
        metadata: &labels {type: object, nullable: true, maxProperties: 16, additionalProperties: {type: string}}
        output_expires_after: {type: object, required: [seconds], properties: {anchor: *string, seconds: {type: integer, minimum: 1}}}
    Batch:
      type: object
      description: Its times are Unix seconds.
      required: [id, object, endpoint, input_file_id, completion_window, status, request_counts, created_at, expires_at]
      properties:
        id: *string
        object: *string
        endpoint: *string
        input_file_id: *string
        completion_window: *string
        status: {type: string, enum: [in_progress, finalizing, cancelling, completed, failed, expired, cancelled]}
        output_file_id: *stringOrNull
        error_file_id: *stringOrNull
        errors:
          type: object
          nullable: true
          description: The mistakes in the file of a batch that failed. None of its lines ran.
          properties:
            object: *string
            data: {type: array, items: {type: object, required: [code, message], properties: {code: *string, message: *string, param: *string, line: *integer}}}
        request_counts: {type: object, required: [total, completed, failed], properties: {total: *integer, completed: *integer, failed: *integer}}
        metadata: *labels
        model: {type: string, nullable: true, description: "The model that every line names, if they agree."}
        usage:
          type: object
          nullable: true
          description: The sum of what its answers report, once it has ended.
          properties:
            input_tokens: *integer
            input_tokens_details: {type: object, properties: {cached_tokens: *integer}}
            output_tokens: *integer
            output_tokens_details: {type: object, properties: {reasoning_tokens: *integer}}
            total_tokens: *integer
        created_at: *integer
        expires_at: *integer
        in_progress_at: &integerOrNull {type: integer, format: int64, nullable: true}
        finalizing_at: *integerOrNull
        cancelling_at: *integerOrNull
        completed_at: *integerOrNull
        failed_at: *integerOrNull
        expired_at: *integerOrNull
        cancelled_at: *integerOrNull
    BatchList:
      type: object
      required: *pageFields
      properties: {object: *string, data: {type: array, items: {$ref: "#/components/schemas/Batch"}}, has_more: *boolean, first_id: *stringOrNull, last_id: *stringOrNull}

    UsageGroup: {type: string, enum: [tenant, feature, endpoint, provider, model, priority, status, month, day, hour, tier]}
    UsageRow:
      type: object
      description: Of the groups' fields, it has those that were asked for.
      required: [requests, attempts, input_tokens, output_tokens, request_chars, response_chars, cost_usd, unpriced_requests]
      properties:
        tenant: *string
        feature: *string
        endpoint: *string
        provider: *string
        model: *string
        priority: *string
        status: *string
        tier: &billedTier {type: string, description: "The service tier that was billed: standard, or a name such as flex or batch."}
        month: {type: string, example: "2026-01"}
        day: {type: string, format: date}
        hour: *time
        requests: *integer
        attempts: *integer
        input_tokens: {type: integer, format: int64, description: With the cache tokens.}
        output_tokens: *integer
        cache_read_tokens: *integer
        cache_write_tokens: *integer
        request_chars: *integer
        response_chars: *integer
        cost_usd: *number
        unpriced_requests: *integer
        estimated_requests: {type: integer, format: int64, description: Those whose tokens the provider did not report.}
        saved_usd: &saved {type: number, description: How much more the calls would have cost on the standard tier.}
    UsageReport: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/UsageRow"}}}}
    CallRecord:
      type: object
      description: The ledger's record of an ended job. Its provider, model, tier and tokens are those of its last call.
      required: [id, object, status, url, tenant, priority, created_at, ended_at, provider, model, tier, input_tokens, output_tokens, attempts, steps]
      properties:
        id: *string
        object: *string
        status: {$ref: "#/components/schemas/JobStatus"}
        error_code: *string
        url: *string
        tenant: *string
        feature: *string
        priority: *string
        created_at: *time
        ended_at: *time
        provider: *string
        model: *string
        pool: *string
        tier: *billedTier
        input_tokens: *integer
        output_tokens: *integer
        cache_read_tokens: *integer
        cache_write_tokens: *integer
        estimated: *boolean
        attempts: *integer
        cost_usd: {type: number, description: Of every call that was billed. Left out if none has a price.}
        saved_usd: *saved
        steps: {type: array, items: {$ref: "#/components/schemas/CallStep"}}
        omitted_steps: {type: integer, description: Those between the first ten and the last ten.}
    CallStep:
      type: object
      description: One call to a provider, or one target that was skipped. It has tokens and a cost if it was billed and the job did not end with it.
      required: [provider, model, wait_ms, duration_ms]
      properties:
        provider: *string
        model: *string
        skipped: {type: string, description: Why no call was made.}
        status_code: *integer
        request_id: {type: string, description: The provider's own.}
        error_code: *string
        wait_ms: *integer
        duration_ms: *integer
        dropped: *strings
        input_tokens: *integer
        output_tokens: *integer
        estimated: *boolean
        cost_usd: *number
        late: {type: boolean, description: Its cost became known after the job had gone on without it.}
    CallList: {type: object, required: [data, has_more], properties: {data: {type: array, items: {$ref: "#/components/schemas/CallRecord"}}, has_more: *boolean, last_id: *string}}
    Spend:
      type: object
      description: For the day and month in UTC. In a budget, zero means no bound.
      required: [daily_tokens, monthly_tokens, daily_usd, monthly_usd]
      properties: {daily_tokens: *integer, monthly_tokens: *integer, daily_usd: *number, monthly_usd: *number}
    Tenant:
      type: object
      required: [tenant, plan, budget, spent]
      properties:
        tenant: *string
        plan: *string
        budget: {$ref: "#/components/schemas/Budget"}
        limits: {$ref: "#/components/schemas/TenantLimits"}
        own:
          type: object
          description: The fields that were set for this tenant, in place of its plan's.
          properties: {budget: {$ref: "#/components/schemas/OwnBudget"}, limits: {$ref: "#/components/schemas/TenantLimits"}}
        spent: {$ref: "#/components/schemas/Spend"}
        charged: {$ref: "#/components/schemas/Spend"}
        reserved: {$ref: "#/components/schemas/Spend"}
        waits_for: &waitsFor {type: string, enum: [rpm, tpm, concurrency, reservations], description: What leaves the tenant no room for a call.}
        stored_bytes: {type: integer, format: int64, description: Left out while no plan has a cap and there is ample room.}
        max_stored_bytes: {type: integer, format: int64, description: The plan's cap on stored bytes.}
    TenantList:
      type: object
      required: [data, has_more, plans]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/Tenant"}}, has_more: *boolean, last_id: *string, plans: {type: array, description: The configured plans., items: *string}}
    Budget:
      type: object
      description: For the day and month in UTC. Zero means no bound. Under a hard budget, each call's largest cost is reserved before it starts.
      required: [daily_tokens, monthly_tokens, daily_usd, monthly_usd]
      properties: &budgetFields {daily_tokens: *integer, monthly_tokens: *integer, daily_usd: *number, monthly_usd: *number, hard: *boolean}
    OwnBudget: {type: object, properties: *budgetFields}
    TenantLimits: {type: object, description: Across all quotas and workers., properties: &limitFields {rpm: *number, tpm: *number, concurrency: *integer}}
    PlanChange:
      type: object
      description: What is left out stays. A zero returns one field to the plan's, and null a whole budget or all limits.
      properties:
        plan: {type: string, description: "Empty returns to the configured plan, and so does an empty body."}
        budget: {type: object, nullable: true, properties: *budgetFields}
        limits: {type: object, nullable: true, properties: *limitFields}
    TenantStatus:
      type: object
      required: [tenant]
      properties:
        tenant: *string
        waiting: {type: integer, description: "Its queued jobs, if they wait for its own limits."}
        waits_for: *waitsFor
        budget: {type: string, description: "The budget of which it has spent most, if that is 80% or more."}
        used: {type: number, description: The part of that budget that is spent.}

    Limits:
      type: object
      description: What is zero is left out. As use, rpd covers the last day, concurrency this moment, and the rest the last minute. As charged, they are what the last minute's calls count for against the rates.
      properties: {rpm: *number, tpm: *number, input_tpm: *number, output_tpm: *number, rpd: *integer, concurrency: *integer, burst_seconds: *number}
    LimitsChange:
      type: object
      description: A limit that is left out stays. Zero returns it to the configured value, and reset returns them all and clears the quota's debt and cool-down.
      required: [quota]
      properties: {quota: *string, reset: *boolean, rpm: *number, tpm: *number, input_tpm: *number, output_tpm: *number, rpd: *integer, concurrency: *integer, burst_seconds: *number}
    QuotaStatus:
      type: object
      required: [name, provider, limits, sources, use, paused, queues]
      properties:
        name: {type: string, description: "A provider, or provider/model."}
        provider: *string
        limits: {$ref: "#/components/schemas/Limits"}
        sources: {type: object, description: Where each limit comes from., additionalProperties: {type: string, enum: [config, override, learned, guessed]}}
        use: {$ref: "#/components/schemas/Limits"}
        charged: {$ref: "#/components/schemas/Limits"}
        waits: &waits {type: array, description: "Why its jobs wait, the commonest reason first. Pooled jobs have theirs in their pool.", items: {$ref: "#/components/schemas/Wait"}}
        debt_seconds: {type: number, description: How long calls wait until the rate has paid for earlier ones that were larger than the burst.}
        token_counting: {type: string, enum: [reserved, larger, actual], description: How tokens count against tpm. It is in sources if it was learned.}
        unwritten_tpm: {type: number, description: Tokens charged in the last minute for max_tokens and not written.}
        note: {type: string, description: What token_counting costs if that is much.}
        cooldown_until: *time
        outage: {type: object, description: "Set while the account is down, or all of the quota's endpoints that are in use.", required: [since, reason], properties: {since: *time, reason: {type: string, description: An error code.}}}
        paused: *boolean
        queues: &queues
          type: array
          items:
            type: object
            required: [priority, depth, oldest_seconds]
            properties:
              priority: *string
              depth: *integer
              oldest_seconds: *number
              oldest_eligible_seconds: {type: number, description: "The same without the jobs that wait for their tenant's own limits."}
              pooled: {type: integer, description: "The part of a quota's depth that waits in pools. Each such job is counted under one member's quota."}
    Wait:
      type: object
      required: [jobs, reason, message]
      properties:
        jobs: *integer
        reason: {type: string, description: "Such as paused, down, cooldown, retry, limit or max_share. docs/scheduling.md lists them."}
        message: {type: string, description: It completes a sentence that starts with the name of the quota or the pool.}
    Failures:
      type: object
      description: The calls that have failed since the last answer.
      required: [calls, since, last_at, last_error, model]
      properties: {calls: *integer, since: *time, last_at: *time, last_error: &callError {type: object, required: [code, message], properties: {code: *string, message: *string}}, model: *string}
    Probe: {type: object, required: [provider], properties: {provider: *string, model: {type: string, description: By default the one that failed last.}}}
    Probed:
      type: object
      required: [provider, called, up]
      properties: {provider: *string, model: *string, called: {type: boolean, description: "False if no call had failed, so there was nothing to test."}, up: *boolean, error: *callError}
    ProviderHealth:
      type: object
      description: The health of an account, which concerns all its models.
      required: [name, state, endpoints]
      properties:
        name: *string
        state: &healthState {type: string, enum: [up, down, unknown], description: "Unknown: it was down, and no call has tried it lately."}
        since: *time
        reason: &outageReason {type: string, description: The error code of the outage.}
        failures: {$ref: "#/components/schemas/Failures"}
        endpoints:
          type: array
          description: Those that the configuration names, and any other that is in trouble.
          items: {$ref: "#/components/schemas/EndpointHealth"}
    EndpointHealth:
      type: object
      description: The health of one model at one account, on one tier.
      required: [model, state]
      properties:
        model: *string
        tier: {type: string, description: Absent for the standard tier.}
        state: *healthState
        since: *time
        reason: *outageReason
        failures: {$ref: "#/components/schemas/Failures"}
        tenant: {type: string, description: Set if it is down for this tenant alone.}
        hanging: {type: object, description: The open calls to which it has sent nothing for unusually long., required: [calls, since], properties: {calls: *integer, since: *time}}
        quota: {type: string, description: The quota that its calls spend.}
        cooldown_until: *time
    PoolStatus:
      type: object
      required: [name, paused, queues, members]
      properties:
        name: {type: string, description: "Jobs, pauses and filters put an @ before it."}
        paused: *boolean
        queues: *queues
        waits: *waits
        members: {type: array, items: {$ref: "#/components/schemas/MemberStatus"}}
    MemberStatus:
      type: object
      description: A pool's member, once for each quota that it spends. The figures are the quota's, so they include direct calls.
      required: [name, provider, overflow, limits, use, state, paused]
      properties:
        name: {type: string, description: "The provider, or provider/model for a member with a model of its own."}
        provider: *string
        model: {type: string, description: "Absent if the quota serves several, or if callers choose it."}
        quota: {type: string, description: Absent until a caller has chosen a model.}
        overflow: *boolean
        limits: {$ref: "#/components/schemas/Limits"}
        use: {$ref: "#/components/schemas/Limits"}
        cache_share: {type: number, minimum: 0, maximum: 1, description: "The part of the last minute's prompt tokens that was read from cache. Absent if there were none."}
        state: *healthState
        since: *time
        reason: *outageReason
        failures: {$ref: "#/components/schemas/Failures"}
        down_models: {type: array, description: Models that are down while the member is up for others., items: *string}
        paused: *boolean
        cooldown_until: *time
    Status:
      type: object
      required: [at, workers, priorities, quotas, pauses, usage_backlog]
      properties:
        at: *time
        workers: *integer
        priorities: {type: array, description: Highest first., items: {type: string}}
        quotas: {type: array, items: {$ref: "#/components/schemas/QuotaStatus"}}
        pauses: &pauseList {type: array, items: {$ref: "#/components/schemas/Pause"}}
        pools: {type: array, items: {$ref: "#/components/schemas/PoolStatus"}}
        providers: {type: array, items: {$ref: "#/components/schemas/ProviderHealth"}}
        webhooks: {type: array, items: {$ref: "#/components/schemas/WebhookStatus"}}
        tenants: {type: array, description: Up to 100 that wait for their own limits and 100 that are near a budget., items: {$ref: "#/components/schemas/TenantStatus"}}
        own_limit_waiting: {type: integer, description: Queued jobs that wait for their tenant's own limits.}
        remote_batches: {type: array, description: "The open batches at providers, oldest first.", items: {$ref: "#/components/schemas/RemoteBatch"}}
        batch_queues: {type: array, description: The jobs on the batch tier that are in none of those yet., items: {$ref: "#/components/schemas/BatchQueue"}}
        usage_backlog: {type: integer, format: int64, description: Messages of usage events that wait for the database.}
        storage: {$ref: "#/components/schemas/Storage"}
        processes: {type: array, description: Those that this edge has heard from., items: {$ref: "#/components/schemas/Process"}}
        notes: {type: array, description: "Which processes may be missing from the list and why, and which must be upgraded.", items: *string}
    WebhookStatus:
      type: object
      required: [name, backlog, oldest_seconds, given_up]
      properties:
        name: *string
        backlog: {type: integer, description: Events that it has not accepted yet.}
        oldest_seconds: {type: number}
        given_up: {type: integer, format: int64, description: Events that it will never get.}
        failing_since: *time
        error: {type: string, description: Why its last try failed.}
        removed: {type: boolean, description: "It has a backlog, and is no longer in the configuration."}
    RemoteBatch:
      type: object
      required: [tag, provider, model, state, lines, done, input_tokens, created_at]
      properties:
        id: {type: string, description: "The provider's id, once that is certain."}
        tag: {type: string, description: "Sluice's own id, which the batch's metadata carries."}
        provider: *string
        model: *string
        state: {type: string, enum: [sending, seeking, open, cancelling, late, clearing]}
        provider_status: *string
        lines: *integer
        done: *integer
        input_tokens: {type: integer, format: int64, description: An estimate.}
        created_at: *time
        deadline: *time
    BatchQueue:
      type: object
      required: [provider, model, waiting]
      properties:
        provider: *string
        model: *string
        waiting: *integer
        setback: {type: string, description: Why the last batch was not made.}
        next_try: *time
    Storage:
      type: object
      description: The limit on stored bytes that leaves the least room. Sizes count one replica.
      required: [state, size_bytes, free_bytes, reserve_bytes]
      properties:
        state: {type: string, enum: [ok, low, stuck, unguarded]}
        limit: {type: string, enum: [disk, server, account]}
        size_bytes: {type: integer, format: int64}
        free_bytes: {type: integer, format: int64}
        reserve_bytes: {type: integer, format: int64, description: Kept free for accepted jobs to finish in.}
        note: {type: string, description: The cause and the cure of any state but ok.}
        largest:
          type: array
          description: The five tenants that have stored most. Left out while no plan has a cap and there is ample room.
          items: {type: object, required: [tenant, stored_bytes], properties: {tenant: *string, stored_bytes: {type: integer, format: int64}}}
    Process:
      type: object
      required: [id, roles]
      properties:
        id: *string
        roles: {type: array, items: {type: string, enum: [edge, worker, recorder]}}
        host: {type: string, description: The name of its machine or pod.}
        listen: *string
        version: *string
        outdated: {type: boolean, description: A worker whose version cannot reload. Only its id and role are known.}
        config: {$ref: "#/components/schemas/ProcessConfig"}
        memory: {$ref: "#/components/schemas/ProcessMemory"}
        missing_tenant_permission: {type: string, description: A subject that tenants' limits and hard budgets need and that NATS refuses it.}
        price_list: {$ref: "#/components/schemas/PriceList"}
        missing_permission: {type: string, description: "A subject that NATS does not let it publish to, so that a feature is off. The notes say which."}
    PriceList:
      type: object
      description: The state of one process's price list.
      required: [location, models]
      properties:
        location: {type: string, description: "The price_list setting, without a URL's user and query."}
        models: {type: integer, description: The entries of the list in force.}
        read_at: {type: string, format: date-time}
        error: {type: string, description: Why the last read changed nothing.}
        failed_at: {type: string, format: date-time}
    Prices:
      type: object
      required: [data]
      properties:
        price_list: {$ref: "#/components/schemas/PriceList"}
        data: {type: array, items: {$ref: "#/components/schemas/ModelPrice"}}
        notes: {type: array, items: *string}
    ModelPrice:
      type: object
      required: [provider, model, source]
      properties:
        provider: *string
        model: *string
        source: {type: string, enum: [config, price_list, none]}
        listed_as: {type: string, description: Its entry in the price list.}
        rates: {type: array, description: "The standard rates, then those of each tier and prompt length that has its own.", items: {$ref: "#/components/schemas/Rates"}}
        web_search: {type: number, description: US dollars per thousand searches.}
        max_output: {type: integer, format: int64}
    Rates:
      type: object
      description: US dollars per million tokens.
      required: [input, output, cache_read, cache_write, cache_write_1h]
      properties:
        tier: {type: string, description: Absent for the standard tier.}
        above: {type: integer, format: int64, description: For calls with more input tokens than this.}
        input: {type: number}
        output: {type: number}
        cache_read: {type: number}
        cache_write: {type: number}
        cache_write_1h: {type: number}
    ProcessMemory:
      type: object
      description: How much of memory.max_bodies the process uses.
      required: [limit_bytes, used_bytes, waiting]
      properties:
        limit_bytes: {type: integer, format: int64}
        used_bytes: {type: integer, format: int64}
        waiting: {type: integer, description: "Requests and answers that wait for room, and tenants whose jobs do."}
    ProcessConfig:
      type: object
      required: [loaded_at]
      properties:
        digest: {type: string, description: "Equal for files with the same reloadable settings, secrets aside. Absent without a file."}
        loaded_at: *time
        needs_restart: {type: array, description: Changed settings that keep their old values until a restart., items: *string}
        error: {type: string, description: "Why the last reload changed nothing, one mistake a line. A good reload clears it."}
        failed_at: *time
    Pause: {type: object, description: It covers the jobs that match all of its fields., properties: {provider: {type: string, description: "A provider, or @ and a pool."}, tenant: *string, priority: *string}}
    Pauses: {type: object, required: [data], properties: {data: *pauseList}}
    Key:
      type: object
      properties:
        id: {type: string, readOnly: true}
        name: *string
        tenant: {type: string, description: "A tenant, or * for a key that may name any."}
        admin: *boolean
        priority: *string
        max_priority: *string
        tenant_header: {type: string, description: A header that names the tenant.}
        models: {type: array, minItems: 1, maxItems: 1000, items: *string, description: "The only names, and patterns with *, that it may use. Not for an admin key."}
        expires_at: {type: string, format: date-time, description: When it stops working.}
        created_at: {type: string, format: date-time, readOnly: true}
        revoked_at: {type: string, format: date-time, readOnly: true}
        key: {type: string, readOnly: true, description: The secret.}
    KeyList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Key"}}}}
