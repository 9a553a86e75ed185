import { CloudDownload, Layers, Trash2 } from "lucide-react";
import type { ReactNode } from "react";

import { api, body } from "../api/client";
import { useAgents, useImages, useProviders, useStatus } from "../api/queries";
import { useViewer } from "../api/session";
import type { Agent, Image } from "../api/types";
import { OwnerSelect, useOwner } from "../app/owner";
import { formatBytes } from "../text/format";
import { Button } from "../ui/Button";
import { Dialog, confirmFirst, showDialog } from "../ui/Dialog";
import { Field, givenText, textOf, verbatim } from "../ui/form";
import { Page, Section } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { MutedTime, None, Tag } from "../ui/text";
import { Builds, Fingerprint, showBuild } from "./builds";
import { Cleanups } from "./Cleanups";
import { PausedNotice, agentColumn, prebuildColumns } from "./prebuilds";

function PullDialog({ owner }: { owner: string }): ReactNode {
  const providers = useProviders().data?.filter(({ capabilities }) => capabilities.imports) ?? [];
  const run = async (form: FormData): Promise<void> => {
    const request = {
      pull: textOf(form, "reference"),
      name: givenText(form, "name"),
      provider: givenText(form, "provider"),
    };
    showBuild(owner, await body(api(owner).POST("/v1/builds", { body: request })));
  };
  return (
    <Dialog title="Pull an image" submit={{ label: "Pull", run }}>
      <Field label="Reference">
        <input
          name="reference"
          className="mono"
          placeholder="python:3.12-slim"
          required
          {...verbatim}
        />
      </Field>
      <div className="pair">
        <Field label="Name">
          <input name="name" placeholder="The reference" {...verbatim} />
        </Field>
        <Field label="Provider">
          <select name="provider" defaultValue={providers.find((each) => each.default)?.name}>
            {providers.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
      </div>
    </Dialog>
  );
}

function askToRemove(owner: string, { name, provider }: Image): void {
  confirmFirst(
    `Remove ${name}?`,
    "Remove",
    "To use it again, it has to be pulled, built or imported anew.",
    () =>
      api(owner).DELETE("/v1/images/{image}", {
        params: { path: { image: name }, query: { provider } },
      }),
  );
}

function ImageTable({ owner, images }: { owner: string; images: Image[] }): ReactNode {
  const usual = useStatus().data?.defaultImage;
  const columns: Column<Image>[] = [
    {
      title: "Name",
      cell: ({ name, builtIn }) => (
        <span className="named">
          <strong title={name}>{name}</strong>
          {name === usual && <Tag>default</Tag>}
          {builtIn && (
            <span className="muted clipped">This host&apos;s own programs, read-only</span>
          )}
        </span>
      ),
    },
    { title: "Provider", width: 7.5, cell: ({ provider }) => provider ?? <None /> },
    {
      title: "Size",
      width: 6.5,
      align: "end",
      cell: ({ sizeBytes }) => (sizeBytes ? formatBytes(sizeBytes) : <None />),
    },
    {
      title: "Added",
      width: 7.5,
      align: "end",
      cell: ({ createdAt }) => <MutedTime at={createdAt} />,
    },
    {
      title: "Actions",
      width: 3.25,
      align: "controls",
      cell: (image) =>
        !image.builtIn && (
          <Button
            look="quiet"
            icon={Trash2}
            label={`Remove ${image.name}`}
            onClick={() => askToRemove(owner, image)}
          />
        ),
    },
  ];
  if (images.length === 0)
    return (
      <Empty icon={Layers} title="No images yet">
        Sandboxes get the provider&apos;s default.
      </Empty>
    );
  return (
    <Table
      label="Images"
      rows={images}
      columns={columns}
      keyOf={({ name, provider }) => `${name} ${provider}`}
    />
  );
}

function Prebuilt({ owner }: { owner: string }): ReactNode {
  const agents = useAgents(owner).data?.filter(({ prebuild }) => prebuild) ?? [];
  const columns: Column<Agent>[] = [
    agentColumn,
    {
      title: "Serving",
      width: 8,
      cell: ({ prebuild }) => <Fingerprint of={prebuild?.serving?.fingerprint} />,
    },
    ...prebuildColumns(owner),
  ];
  if (agents.length === 0) return null;
  return (
    <Section
      title="Prebuilt images"
      about="An agent's image with its repositories cloned and set up, so that a sandbox need not wait."
    >
      <Table label="Prebuilt images" rows={agents} columns={columns} keyOf={({ name }) => name} />
    </Section>
  );
}

export function ImagesPage(): ReactNode {
  const owner = useOwner();
  const hasImports = useProviders().data?.some(({ capabilities }) => capabilities.imports) === true;
  const canPull = useViewer().isOperator && hasImports;
  const pull = canPull && (
    <Button
      look="primary"
      icon={CloudDownload}
      onClick={() => showDialog(<PullDialog owner={owner} />)}
    >
      Pull an image
    </Button>
  );
  return (
    <Page
      title="Images"
      about="The programs that a sandbox starts with."
      actions={
        <>
          <OwnerSelect />
          {pull}
        </>
      }
    >
      <PausedNotice />
      <Loaded query={useImages(owner)}>
        {(images) => <ImageTable owner={owner} images={images} />}
      </Loaded>
      <Prebuilt owner={owner} />
      <Builds
        owner={owner}
        kinds={["image", "pull", "prebuild"]}
        whileEmpty={
          <>
            Build a Dockerfile with <code>berth image build NAME FOLDER</code>.
          </>
        }
      />
      <Cleanups owner={owner} />
    </Page>
  );
}
