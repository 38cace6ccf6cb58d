// The API's bodies, as far as the app reads them. /v1/openapi.json has the whole of each.

/**
 * @typedef {"viewer" | "driver" | "approver" | "admin"} Role
 * @typedef {{user: string, via?: string}} Principal
 * @typedef {{prompt_bytes: number, attachment_bytes: number, attachments: number}} Limits
 * @typedef {{user: string, role: Role, token_id: string, limits: Limits}} Me
 * @typedef {{sha256: string, size: number}} BlobName
 * @typedef {{name?: string, media_type: string, blob: BlobName}} Attachment
 * @typedef {{id: string, label: string, description?: string}} Choice
 * @typedef {{name: string, hint?: string, description?: string}} Command
 * @typedef {{id: string, scope: string, tool?: string, dir?: string, session: string, by: Principal, expires: string}} Grant
 *
 * @typedef {object} Summary
 * @property {string} id
 * @property {string} [name]
 * @property {string} [title]
 * @property {string} [agent]
 * @property {string} [workspace]
 * @property {string} [runner]
 * @property {boolean} [offline]
 * @property {"idle" | "queued" | "running" | "waiting" | "lost" | "deleted"} status
 * @property {Principal} creator
 * @property {{session: string}} [fork]
 * @property {string[]} [members]
 * @property {boolean} [archived]
 * @property {number} turns
 * @property {number} [held]
 * @property {number} [background]
 * @property {string} [last_outcome]
 * @property {string} [last_reason]
 * @property {string} [last_ended]
 * @property {number} [denied]
 * @property {number} [expired]
 * @property {boolean} [unread]
 * @property {number} queued
 * @property {string} updated
 *
 * @typedef {object} HeadExtras
 * @property {{revision: number, mode: string, gate_timeout?: string, options?: Record<string, string>}} settings
 * @property {{options?: {id: string, name?: string, current?: string, choices?: Choice[]}[], commands?: Command[]}} offers
 * @property {string} [branch]
 * @property {number} tip
 * @property {Input[]} queue
 * @property {string} [waiting]
 * @property {{id: string, title: string}[]} [tasks]
 * @property {string} [native]
 * @property {string} [tasks_stopped]
 * @property {boolean} [stopping]
 * @property {{input_tokens?: number, output_tokens?: number, cached_tokens?: number, cost?: number, currency?: string, context_used?: number, context_size?: number}} usage
 * @property {Grant[]} [grants]
 * @property {string} [deleted]
 * @property {string} [leftovers]
 * @property {number} [undos]
 * @typedef {Summary & HeadExtras} Head
 *
 * @typedef {string | [tag: string, attribute: string, ...children: any[]]} Tree
 * @typedef {{id: string, input_id: string, kind: string, after_expiry?: boolean, by: Principal, text: string, attachments?: Attachment[], whole?: BlobName}} Input
 * @typedef {{key: string, kind: string, label?: string, tool?: string, status?: string, image?: Attachment, whole?: BlobName, blocks?: Tree[], depth?: number, printed?: boolean, beside?: boolean}} Part
 * @typedef {{generation: number, parent: number, input: Input, started: string, parts: Part[], plan?: {text: string, status: string}[], outcome?: string, reason?: string, changes?: {heading: string, files: string[]}, footer?: string}} Turn
 * @typedef {{required?: boolean, type?: string, min?: number}} Constraint
 * @typedef {{text: string, choices?: Choice[], multiple?: boolean, write_in?: boolean, constraint?: Constraint}} Question
 * @typedef {{id: string, kind: string, tool?: {name: string, kind?: string}, questions?: Question[], expires?: string}} Gate
 * @typedef {{gate: Gate, title: string, hint: string, blocks?: Tree[], plan?: boolean}} GateView
 * @typedef {{allow: boolean, deny: boolean, grant: boolean, waiting?: string}} Right
 * @typedef {{approvals: Right, questions: Right, no_prompts?: string, no_file_changes?: string}} Rights
 * @typedef {{session: Summary, input: Input, gates: GateView[], rights: Rights, leftovers?: string, review?: boolean}} Waiting
 *
 * @typedef {object} FileDiff
 * @property {string} path
 * @property {string} [from]
 * @property {string} status
 * @property {number} added
 * @property {number} removed
 * @property {boolean} [binary]
 * @property {string} [old_mode]
 * @property {string} [mode]
 * @property {"sensitive" | "too_large"} [omitted]
 * @property {string} [patch]
 * @typedef {{generation: number, by: Principal, prompt: string, count: number, doubtful?: boolean, reverted?: boolean}} DiffTurn
 * @typedef {{turn?: number, files: FileDiff[], added: number, removed: number, turns: DiffTurn[], notes?: string[]}} Diff
 */

export {};
