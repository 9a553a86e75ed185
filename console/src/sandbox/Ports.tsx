import { useQuery } from "@tanstack/react-query";
import { ExternalLink, Globe, RefreshCw } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";

import { onlyWhenAsked } from "../api/cache";
import { api, body } from "../api/client";
import type { Sandbox } from "../api/types";
import { Button } from "../ui/Button";
import { Copyable } from "../ui/Copyable";
import { textOf, useSubmit } from "../ui/form";
import { Empty } from "../ui/states";
import { Time } from "../ui/text";

const gatewayPorts = [53, 61080, 61081];

interface Preview {
  port: number;
  url: string;
  expiresAt: string;
  madeAt: number;
}

/** From the kernel's tables, since an image need have no `ss`. The state 0A is LISTEN. */
async function listeningPorts({ owner, name }: Sandbox): Promise<number[]> {
  const tables = await Promise.allSettled(
    ["/proc/net/tcp", "/proc/net/tcp6"].map((path) =>
      body(
        api(owner).GET("/v1/sandboxes/{name}/files/lines", {
          params: { path: { name }, query: { path } },
        }),
      ),
    ),
  );
  const ports = tables
    .flatMap((table) => (table.status === "fulfilled" ? table.value.items : []))
    .flatMap(({ text = "" }) => /^\s*\d+: \w+:(\w{4}) \S+ 0A /.exec(text)?.[1] ?? [])
    .map((hex) => parseInt(hex, 16))
    .filter((port) => !gatewayPorts.includes(port));
  return [...new Set(ports)].sort((one, other) => one - other);
}

function PreviewFrame({ preview: { port, url, expiresAt } }: { preview: Preview }): ReactNode {
  const [isShown, setShown] = useState(true);
  useEffect(() => {
    const close = (): void => setShown(false);
    document.addEventListener("visibilitychange", close);
    return () => document.removeEventListener("visibilitychange", close);
  }, []);
  return (
    <>
      <div className="toolbar">
        <Copyable label="Preview link" text={url} />
        <a className="button" href={url} target="_blank" rel="noopener noreferrer">
          <ExternalLink />
          Open in a tab
        </a>
      </div>
      {isShown ? (
        // It has an origin of its own, and may not navigate this page.
        <iframe
          className="preview"
          title={`Preview of port ${port}`}
          src={url}
          sandbox="allow-scripts allow-same-origin allow-forms"
          referrerPolicy="no-referrer"
        />
      ) : (
        <Empty
          icon={Globe}
          title="Closed while you were away"
          action={<Button onClick={() => setShown(true)}>Show it again</Button>}
        >
          Its requests would have kept the sandbox awake.
        </Empty>
      )}
      <p className="muted small">
        Anyone who has the link can use this port until it expires, <Time at={expiresAt} />.
      </p>
    </>
  );
}

export function Ports({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { owner, name } = sandbox;
  const ports = useQuery({
    queryKey: ["ports", sandbox.id],
    queryFn: () => listeningPorts(sandbox),
    ...onlyWhenAsked,
  });
  const [preview, setPreview] = useState<Preview>();
  const show = async (port: number): Promise<void> => {
    const made = await body(
      api(owner).POST("/v1/sandboxes/{name}/previews", {
        params: { path: { name } },
        body: { port },
      }),
    );
    setPreview({ ...made, port, madeAt: Date.now() });
  };
  const { onSubmit, isBusy, failure } = useSubmit((form) => show(Number(textOf(form, "port"))));
  return (
    <>
      <form className="toolbar" onSubmit={onSubmit}>
        <span className="muted">
          {ports.isPending
            ? "Looking for servers…"
            : ports.data?.length
              ? "Listening on"
              : "No server was found"}
        </span>
        {ports.data?.slice(0, 24).map((port) => (
          <Button
            key={port}
            icon={Globe}
            aria-pressed={port === preview?.port}
            action={() => show(port)}
          >
            {port}
          </Button>
        ))}
        <Button
          look="quiet"
          icon={RefreshCw}
          label="Look again"
          isBusy={ports.isFetching}
          onClick={() => void ports.refetch()}
        />
        <div className="row end">
          <input
            name="port"
            className="short"
            type="number"
            min={1}
            max={65535}
            required
            aria-label="Port"
            placeholder="Port"
          />
          <Button type="submit" isBusy={isBusy}>
            Preview
          </Button>
        </div>
      </form>
      {failure}
      {preview ? (
        <PreviewFrame key={preview.madeAt} preview={preview} />
      ) : (
        <Empty icon={Globe} title="Preview a web server">
          Start one in the sandbox, and choose its port. For any other TCP, use{" "}
          <code>berth port {name} PORT</code>.
        </Empty>
      )}
    </>
  );
}
