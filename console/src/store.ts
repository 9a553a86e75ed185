import { useSyncExternalStore } from "react";

/** A value that lives outside React, and that components can follow. */
export interface Store<Value> {
  get: () => Value;
  set: (value: Value) => void;
  subscribe: (listener: () => void) => () => void;
}

export function createStore<Value>(initial: Value): Store<Value> {
  let current = initial;
  const listeners = new Set<() => void>();
  return {
    get: () => current,
    set(value) {
      current = value;
      for (const listener of listeners) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** One that outlasts a reload, and is shared by the browser's tabs. */
export function createSavedStore<Value>(name: string, initial: Value): Store<Value> {
  // A proxy may put several brokers on one origin.
  const key = `${new URL(".", location.href).pathname}${name}`;
  const read = (): Value => {
    try {
      return (JSON.parse(localStorage.getItem(key) ?? "null") as Value | null) ?? initial;
    } catch {
      return initial;
    }
  };
  const store = createStore(read());
  addEventListener("storage", (event) => {
    if (event.key === key || event.key === null) store.set(read());
  });
  return {
    ...store,
    set(value) {
      try {
        localStorage.setItem(key, JSON.stringify(value));
      } catch {
        // With storage turned off or full, it lasts as long as the page.
      }
      store.set(value);
    },
  };
}

export function useStore<Value>(store: Store<Value>): Value {
  return useSyncExternalStore(store.subscribe, store.get);
}
