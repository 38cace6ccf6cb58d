package events

import "encoding/json"

// TypeOf returns the name that an event with this body is stored under, such as "turn.started".
func TypeOf(body Body) string { return body.typeName() }

func (SessionCreated) typeName() string    { return "session.created" }
func (SessionClaimed) typeName() string    { return "session.claimed" }
func (SessionReleased) typeName() string   { return "session.released" }
func (SessionConfigured) typeName() string { return "session.configured" }
func (SessionRewound) typeName() string    { return "session.rewound" }
func (SessionForked) typeName() string     { return "session.forked" }
func (SessionDeleted) typeName() string    { return "session.deleted" }
func (BindingAdded) typeName() string      { return "binding.added" }
func (BindingRemoved) typeName() string    { return "binding.removed" }
func (Notice) typeName() string            { return "notice" }
func (InputQueued) typeName() string       { return "input.queued" }
func (QueuePaused) typeName() string       { return "queue.paused" }
func (InputWaiting) typeName() string      { return "input.waiting" }
func (InputsHeld) typeName() string        { return "inputs.held" }
func (InputsReleased) typeName() string    { return "inputs.released" }
func (InputSettled) typeName() string      { return "input.settled" }
func (InputRepeated) typeName() string     { return "input.repeated" }
func (TurnStarted) typeName() string       { return "turn.started" }
func (TurnSteered) typeName() string       { return "turn.steered" }
func (SteerOffered) typeName() string      { return "steer.offered" }
func (SteerDeclined) typeName() string     { return "steer.declined" }
func (PlanningChanged) typeName() string   { return "planning.changed" }
func (TurnStopping) typeName() string      { return "turn.stopping" }
func (TurnLost) typeName() string          { return "turn.lost" }
func (TurnEnded) typeName() string         { return "turn.ended" }
func (TurnCopied) typeName() string        { return "turn.copied" }
func (Chunk) typeName() string             { return "chunk" }
func (TextReplaced) typeName() string      { return "text.replaced" }
func (ToolUpdated) typeName() string       { return "tool.updated" }
func (PlanUpdated) typeName() string       { return "plan.updated" }
func (ImageShown) typeName() string        { return "image.shown" }
func (UsageAdded) typeName() string        { return "usage.added" }
func (TitleSuggested) typeName() string    { return "title.suggested" }
func (ContextCompressed) typeName() string { return "context.compressed" }
func (AgentAttached) typeName() string     { return "agent.attached" }
func (AgentDescribed) typeName() string    { return "agent.described" }
func (BackgroundChanged) typeName() string { return "background.changed" }
func (NativeOpened) typeName() string      { return "native.opened" }
func (NativeClosed) typeName() string      { return "native.closed" }
func (TurnsImported) typeName() string     { return "turns.imported" }
func (RouteInstructed) typeName() string   { return "route.instructed" }
func (GateOpened) typeName() string        { return "gate.opened" }
func (GateSettled) typeName() string       { return "gate.settled" }
func (GateDecided) typeName() string       { return "gate.decided" }
func (GateWithdrawn) typeName() string     { return "gate.withdrawn" }
func (VerdictReported) typeName() string   { return "verdict.reported" }
func (GrantRevoked) typeName() string      { return "grant.revoked" }
func (TreeRecorded) typeName() string      { return "tree.recorded" }
func (FilesRewinding) typeName() string    { return "files.rewinding" }
func (FilesRewound) typeName() string      { return "files.rewound" }
func (SessionPlaced) typeName() string     { return "session.placed" }
func (RunnerChanged) typeName() string     { return "runner.changed" }
func (BranchNamed) typeName() string       { return "branch.named" }
func (GitCommitted) typeName() string      { return "git.committed" }
func (EventLost) typeName() string         { return "event.lost" }
func (AdminAct) typeName() string          { return "admin.act" }
func (u Unrecognised) typeName() string    { return u.Name }

// decoders maps a stored type name to the function that reads its data.
var decoders = index(
	decoderOf[SessionCreated](),
	decoderOf[SessionClaimed](),
	decoderOf[SessionReleased](),
	decoderOf[SessionConfigured](),
	decoderOf[SessionRewound](),
	decoderOf[SessionForked](),
	decoderOf[SessionDeleted](),
	decoderOf[BindingAdded](),
	decoderOf[BindingRemoved](),
	decoderOf[Notice](),
	decoderOf[InputQueued](),
	decoderOf[InputWaiting](),
	decoderOf[QueuePaused](),
	decoderOf[InputsHeld](),
	decoderOf[InputsReleased](),
	decoderOf[InputSettled](),
	decoderOf[InputRepeated](),
	decoderOf[TurnStarted](),
	decoderOf[TurnSteered](),
	decoderOf[SteerOffered](),
	decoderOf[SteerDeclined](),
	decoderOf[PlanningChanged](),
	decoderOf[TurnStopping](),
	decoderOf[TurnLost](),
	decoderOf[TurnEnded](),
	decoderOf[TurnCopied](),
	decoderOf[Chunk](),
	decoderOf[TextReplaced](),
	decoderOf[ToolUpdated](),
	decoderOf[PlanUpdated](),
	decoderOf[ImageShown](),
	decoderOf[UsageAdded](),
	decoderOf[TitleSuggested](),
	decoderOf[ContextCompressed](),
	decoderOf[AgentAttached](),
	decoderOf[AgentDescribed](),
	decoderOf[BackgroundChanged](),
	decoderOf[NativeOpened](),
	decoderOf[NativeClosed](),
	decoderOf[TurnsImported](),
	decoderOf[RouteInstructed](),
	decoderOf[GateOpened](),
	decoderOf[GateSettled](),
	decoderOf[GateDecided](),
	decoderOf[GateWithdrawn](),
	decoderOf[VerdictReported](),
	decoderOf[GrantRevoked](),
	decoderOf[TreeRecorded](),
	decoderOf[FilesRewinding](),
	decoderOf[FilesRewound](),
	decoderOf[SessionPlaced](),
	decoderOf[RunnerChanged](),
	decoderOf[BranchNamed](),
	decoderOf[GitCommitted](),
	decoderOf[EventLost](),
	decoderOf[AdminAct](),
)

type decoder struct {
	name   string
	decode func(data []byte) (Body, error)
}

func decoderOf[T Body]() decoder {
	var zero T
	return decoder{zero.typeName(), func(data []byte) (Body, error) {
		var body T
		err := json.Unmarshal(data, &body)
		return body, err
	}}
}

func index(all ...decoder) map[string]decoder {
	byName := make(map[string]decoder, len(all))
	for _, d := range all {
		byName[d.name] = d
	}
	return byName
}
