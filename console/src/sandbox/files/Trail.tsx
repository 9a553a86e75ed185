import { Fragment, type ReactNode } from "react";

import { visible } from "../../text/visible";
import { type Place, hrefOf } from "./access";

/** A path, each of whose folders is a link. */
export function Trail({ place: { sandbox, path } }: { place: Place }): ReactNode {
  const names = path.split("/").filter(Boolean);
  return (
    <nav className="trail mono" aria-label="Path">
      <a href={hrefOf({ sandbox, path: "/" })} aria-label="The root folder">
        /
      </a>
      {names.map((name, index) => (
        <Fragment key={index}>
          {index > 0 && <span className="faint">/</span>}
          <a
            href={hrefOf({ sandbox, path: `/${names.slice(0, index + 1).join("/")}` })}
            aria-current={index === names.length - 1 ? "page" : undefined}
          >
            {visible(name)}
          </a>
        </Fragment>
      ))}
    </nav>
  );
}
