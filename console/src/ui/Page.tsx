import { type ReactNode, useEffect, useId, useRef } from "react";

interface PageProps {
  title: string;
  parent?: { href: string; text: string };
  beside?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, beside, about, actions, children }: PageProps): ReactNode {
  const heading = useRef<HTMLHeadingElement>(null);
  // As after loading a page, the keyboard goes on from its top.
  useEffect(() => {
    heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <>
      <title>{`${title} · berth`}</title>
      <header className="page-header">
        <div>
          <div className="title">
            {parent && (
              <a className="parent" href={parent.href}>
                {parent.text}
              </a>
            )}
            <h1 ref={heading} tabIndex={-1}>
              {title}
            </h1>
            {beside}
          </div>
          {about && <p className="muted">{about}</p>}
        </div>
        <div className="row">{actions}</div>
      </header>
      {children}
    </>
  );
}

interface SectionProps {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Section({ title, about, actions, children }: SectionProps): ReactNode {
  const id = useId();
  return (
    <section className="section" aria-labelledby={id}>
      <header>
        <div>
          <h2 id={id}>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </div>
        <div className="row">{actions}</div>
      </header>
      {children}
    </section>
  );
}
