package provider

import "github.com/sluice-llm/sluice/internal/config"

// class is what a failure means, and whose it is. meaning completes the sentence "Provider NAME ...".
type class struct {
	kind    Kind
	scope   Scope
	code    string
	meaning string
}

// ambiguous is the class of a refusal that is a throttle if it passes, and a lack of credit if it lasts.
var ambiguous = class{Throttled, AccountScope, CodeRateLimited, "says that a quota is used up, perhaps only for now"}

// The classes of calls that got no error reply. The place that sees the failure adds the details.
var (
	noConnection   = class{Faulted, AccountScope, CodeUnreachable, "cannot be reached"}
	noCredential   = class{Barred, AccountScope, CodeAuth, "cannot be signed in to"}
	connectTimeout = class{Faulted, AccountScope, CodeTimeout, "did not answer within"}
	answerTimeout  = class{Faulted, EndpointScope, CodeTimeout, "did not answer within"}
	readTimeout    = class{Faulted, EndpointScope, CodeTimeout, "ran past"}
	brokenOff      = class{Faulted, EndpointScope, CodeUnreachable, "broke the connection"}
	badReply       = class{Faulted, EndpointScope, CodeBadReply, "sent an unusable answer"}
	answerTooLarge = class{Rejected, RequestScope, CodeTooLarge, "sent more than jobs.max_body allows"}
)

// refusedRequest is the class of an error reply that no rule matches. That includes a bare 403, which moderation
// and firewalls answer to a single prompt.
var refusedRequest = class{Rejected, RequestScope, CodeRejected, "refused the request"}

// rules classes a provider's error replies. The first rule that matches decides.
var rules = []struct {
	matches matcher
	class   class
}{
	// These look like a rate limit or an account's fault, but other requests would pass.
	{anyOf(
		status(413),
		allOf(status(429), says(`^Request too large|^Extra usage is required for long context`)),
		allOf(status(429), says(`^(Requests to|Your requests to) .* retry after 86400 seconds`)), // Azure
		allOf(status(429), requestedExceedsLimit),
	), class{Rejected, RequestScope, CodeRejected, "says that the request is larger than its limits allow"}},
	{allOf(status(402), anyOf( // OpenRouter
		says(`requires more credits, or fewer max_tokens|^Prompt tokens limit exceeded`),
		hasCode("weight_exceeds_budget"),
	)), class{Rejected, RequestScope, CodeRejected, "says that the request could cost more than the credit that is left"}},
	{allOf(status(401), says(`^You have insufficient permissions for this operation\. Missing scopes: api\.`)),
		class{Rejected, RequestScope, CodeRejected, "says that the key may not use this route"}},
	{allOf(in(vertex), status(400, 403, 404), says(`gs://|storage\.objects|ragCorpora|^Service agents|allowedPartnerModelFeatures`)),
		class{Rejected, RequestScope, CodeRejected, "says that it may not use a file or a feature that the request names"}},

	// These look like a lack of credit, but can pass by themselves.
	{allOf(status(402), limitSource("openrouter_in_flight_budget")),
		class{Throttled, AccountScope, CodeRateLimited, "says that running calls hold all the credit"}},
	{allOf(status(429), hasCode("insufficient_quota"), says(`token-limit|^Allocated quota exceeded`)), // Alibaba
		ambiguous},
	{allOf(in(vertex), status(429), says(`^Quota exceeded for .*base.model`)), ambiguous}, // the quota may be zero
	{allOf(in(bedrock), hasCode("ServiceQuotaExceededException")), class{Throttled, AccountScope, CodeRateLimited, "asks for fewer calls"}},

	// These name a fault of the whole account, whatever else they mention.
	{allOf(in(vertex), status(403), ownWords(`requires billing to be enabled`)),
		class{Barred, AccountScope, CodeNoCredit, "says that the project has no billing"}},
	{allOf(status(400, 403), anyOf(
		hasCode("AuthenticationTypeDisabled", "Tenant provided in token does not match resource token"), // Azure
		ownWords(`^(Public access is disabled|Access denied due to Virtual Network/Firewall rules)`),    // Azure
		allOf(in(vertex), ownWords(`has not been used in project|denied on resource project|insufficient authentication scopes|required permission to use project`)),
		allOf(in(bedrock), anyOf(
			hasCode("UnrecognizedClientException", "InvalidClientTokenId", "ExpiredTokenException", "MissingAuthenticationTokenException"),
			hasCode("InvalidSignatureException", "IncompleteSignature", "IncompleteSignatureException", "RequestExpired"),
			allOf(status(403), ownWords(`^(The security token included in the request|The request signature we calculated|Signature expired)`)),
			allOf(hasCode("AccessDeniedException"), not(says(`(?i)model|resource|guardrail`))),
		)),
	)), class{Barred, AccountScope, CodeAuth, "did not accept Sluice's credentials"}},

	// One model cannot be used.
	{allOf(status(429), says(`(?s)^You exceeded your current quota.*limit: 0(,|\s|$)`)), // Gemini
		class{Barred, EndpointScope, CodeNoCredit, "says that the account has no quota for the model"}},
	{allOf(in(bedrock), status(429), says(`^Too many tokens per day`)),
		class{Barred, EndpointScope, CodeNoCredit, "says that the model's quota for the day is used up"}},
	{anyOf(
		allOf(in(vertex), anyOf(hasCode("FAILED_PRECONDITION", "PERMISSION_DENIED"), allOf(hasCode("NOT_FOUND"), says(`(?i)model`)))),
		allOf(in(bedrock), anyOf(
			hasCode("AccessDeniedException", "ResourceNotFoundException"),
			allOf(status(403), ownWords(`is not authorized to perform`)),
			allOf(status(400), ownWords(`^The provided model identifier is invalid|with on-demand throughput isn.t supported`)),
		)),
	), class{Barred, EndpointScope, CodeNoModel, "says that the model does not exist, or that the account may not use it"}},
	{allOf(status(403, 404), not(namesSecondModel), anyOf(
		hasCode("DeploymentNotFound", "model_not_found", "FTUFormNotFilled"),
		hasCode("model_permission_blocked_org", "model_permission_blocked_project"), // Groq
		ownWords(`(?i)(not|n't) (have access to|(allowed|authorized|permitted) to (use|access)) (the |this |that )?(requested )?model`),
		ownWords(`^The model \S+ does not exist|^model \S+ not found|^model: \S+$`), // vLLM, Ollama, Anthropic
	)), class{Barred, EndpointScope, CodeNoModel, "says that the model does not exist, or that the account may not use it"}},

	// The account cannot be used.
	{anyOf(
		status(402),
		allOf(status(403), hasLimitSource), // OpenRouter
		allOf(status(400), ownWords(`^(You have reached your specified|Your credit balance is too low)`)), // Anthropic
		hasCode("insufficient_quota", "credit_balance_exhausted", "billing_error", "billing_not_active", "billing_hard_limit_reached"),
		hasCode("organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded"),
		hasCode("enforced_spend_limit_reached", "contract_spend_limit_reached", "blocked_api_access", "Arrearage"),
	), class{Barred, AccountScope, CodeNoCredit, "says that the account has no credit or quota left"}},
	{allOf(not(serverError), anyOf(
		hasCode("organization_on_hold", "organization_restricted", "account_deactivated", "access_terminated"),
		ownWords(`^This organization has been disabled`),
	)), class{Barred, AccountScope, CodeAuth, "says that the account is suspended"}},
	{allOf(not(serverError), anyOf(
		status(401),
		hasCode("invalid_api_key", "authentication_error", "unsupported_country_region_territory"),
		ownWords(`(?i)^(API key (not valid|expired)|Please pass a valid API key|(Invalid|Incorrect) (x-)?API[ -]key|Your API key was reported)`),
	)), class{Barred, AccountScope, CodeAuth, "did not accept Sluice's credentials"}},

	// The provider is busy or broken. Groq answers 498 when its flex tier is full.
	{allOf(in(bedrock), anyOf(status(424), hasCode("ModelNotReadyException"))), class{Faulted, EndpointScope, CodeError, "failed"}},
	{allOf(anyOf(
		status(429, 498),
		hasCode("flex_unavailable", "resource_unavailable"),             // OpenAI, also within a 200
		allOf(status(503), says(`(?i)overloaded|high demand|capacity`)), // Gemini
	), askedForFlex), class{Throttled, EndpointScope, CodeRateLimited, "has no room on its flex tier"}},
	{status(429, 498), class{Throttled, AccountScope, CodeRateLimited, "asks for fewer calls"}},
	{anyOf(serverError, status(408, 409)), class{Faulted, EndpointScope, CodeError, "failed"}},
}

func classify(r *errorReply) class {
	for _, rule := range rules {
		if rule.matches(r) {
			return rule.class
		}
	}
	return refusedRequest
}

// causes tells apart the rejections that a target's fallback_on can name. The first rule that matches decides.
var causes = []struct {
	matches matcher
	cause   string
}{
	{anyOf(
		hasCode("context_length_exceeded"),   // OpenAI, Azure, Groq
		hasCode("exceed_context_size_error"), // llama.cpp
		errorType("context_length_exceeded"), // OpenRouter
		says(`maximum context length is \d|model's context length is only \d|longer than the maximum model length`), // vLLM, and OpenAI's embeddings
		says(`^prompt is too long|^input length and .max_tokens. exceed context limit`),                             // Anthropic
		says(`input token count .*exceeds the maximum number of tokens`),                                            // Gemini
		says(`Input is too long for requested model`),                                                               // Bedrock
	), config.ContextLength},
	{anyOf(
		hasCode("content_filter"), // Azure
		hasCode("content_policy_violation", "image_content_policy_violation", "bio_policy", "cyber_policy", "misalignment_policy_violation"), // OpenAI
		allOf(hasCode("invalid_prompt"), says(`usage polic|safety reasons`)),                                                                 // OpenAI; others use the code for any bad request
		errorType("content_policy_violation", "refusal"),                                                                                     // OpenRouter
		allOf(status(403), says(`Your input was flagged`)),                                                                                   // OpenRouter
		says(`^Output blocked by content filtering policy`),                                                                                  // Anthropic
	), config.ContentFilter},
	{allOf(onFlexTarget, anyOf(namesServiceTier, says(`(?i)service.tier|\bflex\b`))), config.TierRefused},
}

// causeOf returns why a request was rejected, or "" if it is for no reason that fallback_on can name.
func causeOf(r *errorReply) string {
	for _, rule := range causes {
		if rule.matches(r) {
			return rule.cause
		}
	}
	return ""
}
