package llm

// Quirk is a way in which one server's API differs from the usual. A client
// ignores those that are not about its API. Logs hold these values, so they
// never change.
type Quirk string

// Quirks of chat completions.
const (
	// NewTokenLimit calls the limit on a reply max_completion_tokens.
	NewTokenLimit Quirk = "new_token_limit"
	// AlwaysReasoning gives every message of the model's a reasoning_content, if need be empty.
	AlwaysReasoning Quirk = "always_reasoning"
	// AlwaysSigned gives unsigned calls the signature that Google takes for another model's.
	AlwaysSigned Quirk = "always_signed"
	// ShortIDs gives every call an id of nine letters and digits.
	ShortIDs Quirk = "short_ids"
	// NoStreamOptions does not ask for usage at the end of a stream.
	NoStreamOptions Quirk = "no_stream_options"
)

// Quirks of Responses.
const (
	// NoSummary does not ask for a summary of the reasoning.
	NoSummary Quirk = "no_summary"
	// NoEncryption does not ask for the encrypted reasoning.
	NoEncryption Quirk = "no_encryption"
)

// NoCache does not ask a server of Anthropic's API to cache the request.
const NoCache Quirk = "no_cache"
