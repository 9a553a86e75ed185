// scripts/lint makes schema.d.ts from docs/openapi.yaml, so the console is held to the public API.
import type { components } from "./schema";

type Schemas = components["schemas"];

export type Agent = Schemas["Agent"];
export type Build = Schemas["Build"];
export type Decision = Schemas["Decision"];
export type Egress = Schemas["Egress"];
export type FileEntry = Schemas["File"];
export type Image = Schemas["Image"];
export type Measurement = Schemas["Measurement"];
export type Member = Schemas["Member"];
export type Outcome = Schemas["Outcome"];
export type PendingChange = Schemas["PendingChange"];
export type Problem = Schemas["Problem"];
export type Process = Schemas["Process"];
export type Provider = Schemas["Provider"];
export type RecentCommand = Schemas["RecentCommand"];
export type Sandbox = Schemas["Sandbox"];
export type Secret = Schemas["Secret"];
export type Settings = Schemas["Settings"];
export type StopReason = Schemas["StopReason"];
export type Version = Schemas["Version"];
export type Workspace = Schemas["Workspace"];
export type BrokerEvent = Schemas["Event"];
