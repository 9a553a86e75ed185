import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, everyItem } from "../api/client";
import { Section } from "../ui/Page";
import { Loaded } from "../ui/states";
import { Prose, Status, Time } from "../ui/text";

export function Cleanups({ owner }: { owner: string }): ReactNode {
  const cleanups = useQuery({
    queryKey: ["builds", owner, "cleanups"],
    queryFn: () =>
      everyItem((cursor) => api(owner).GET("/v1/cleanups", { params: { query: { cursor } } })),
    refetchInterval: 5000,
  });
  return (
    <Section
      title="Pending cleanup"
      about="Old images and prebuilds that are still to be removed from their provider."
    >
      <Loaded query={cleanups}>
        {(all) => (
          <ul className="list">
            {all.map(({ name, provider, since, inUse, obstacle }, index) => (
              <li key={index}>
                <div className="row">
                  <span className="mono clipped">{name}</span>
                  <span className="muted">
                    on {provider}, queued <Time at={since} />
                  </span>
                  <span className="end">
                    <Status tone={obstacle && !inUse ? "warning" : "neutral"}>
                      {inUse ? "In use" : obstacle ? "Held up" : "Waiting"}
                    </Status>
                  </span>
                </div>
                {obstacle && (
                  <p className="muted">
                    <Prose>{obstacle}</Prose>
                  </p>
                )}
              </li>
            ))}
            {all.length === 0 && <li className="muted">Nothing is waiting to be removed.</li>}
          </ul>
        )}
      </Loaded>
    </Section>
  );
}
