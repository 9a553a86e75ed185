// What several pages ask for.
import { type UseQueryResult, useQuery } from "@tanstack/react-query";

import { api, body, everyItem } from "./client";
import { useViewer } from "./session";
import type { Agent, Image, Member, Provider, Secret, Workspace } from "./types";

export function useStatus(): UseQueryResult<{ version: string; defaultImage: string }> {
  return useQuery({ queryKey: ["status"], queryFn: () => body(api().GET("/v1/status")) });
}

export function useProviders(): UseQueryResult<Provider[]> {
  return useQuery({
    queryKey: ["providers"],
    queryFn: async () => (await body(api().GET("/v1/providers"))).items,
    staleTime: 60_000,
  });
}

export function useCapabilities(provider: string): Provider["capabilities"] | undefined {
  return useProviders().data?.find(({ name }) => name === provider)?.capabilities;
}

/** For a member it stays pending, and asks nothing. */
export function useMembers(): UseQueryResult<Member[]> {
  return useQuery({
    queryKey: ["members"],
    queryFn: () =>
      everyItem((cursor) => api().GET("/v1/tokens", { params: { query: { cursor } } })),
    enabled: useViewer().isOperator,
  });
}

export function useImages(owner: string): UseQueryResult<Image[]> {
  return useQuery({
    queryKey: ["builds", owner, "images"],
    queryFn: () =>
      everyItem((cursor) => api(owner).GET("/v1/images", { params: { query: { cursor } } })),
  });
}

export function useAgents(owner: string): UseQueryResult<Agent[]> {
  return useQuery({
    queryKey: ["agents", owner],
    queryFn: () =>
      everyItem((cursor) => api(owner).GET("/v1/agents", { params: { query: { cursor } } })),
    refetchInterval: 5000, // No event tells of a change that waits for review.
  });
}

export function useWorkspaces(owner: string): UseQueryResult<Workspace[]> {
  return useQuery({
    queryKey: ["workspaces", owner],
    queryFn: () =>
      everyItem((cursor) =>
        api(owner).GET("/v1/workspaces", { params: { query: { cursor, all: true } } }),
      ),
  });
}

export function useSecrets(owner: string): UseQueryResult<Secret[]> {
  return useQuery({
    queryKey: ["secrets", owner],
    queryFn: () =>
      everyItem((cursor) => api(owner).GET("/v1/secrets", { params: { query: { cursor } } })),
  });
}
