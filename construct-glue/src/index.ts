export * from './bucket-deployment';
export * from './delete-limit';
export * from './props';
export * from './provider';
export * from './provider-props';
export * from './rules';
export * from './substituted-file';
