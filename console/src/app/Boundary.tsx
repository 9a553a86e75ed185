import { Component, type ReactNode } from "react";

import { Failure } from "../ui/states";

/** Keeps a page that throws from blanking the whole console. */
export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error === undefined ? (
      this.props.children
    ) : (
      <Failure error={error} retry={() => location.reload()} />
    );
  }
}
